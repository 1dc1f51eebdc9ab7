//! Arranging frames along the axes that their names give.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use voxlane::{Error, Result};

use super::roles::{self, Cast, Role};
use super::tokens::{self, Token};
use crate::Series;

/// The roles that may be axes, slowest first.
const AXES: [Role; 4] = [Role::Counter, Role::Time, Role::Channel, Role::Depth];

/// The files of one image, in C order along new axes.
pub(super) struct Stack {
    pub files: Vec<PathBuf>,
    pub axes: String,
    pub shape: Vec<usize>,
}

/// The names of all files, understood.
pub(super) struct Names<'a> {
    files: &'a [PathBuf],
    tokens: Vec<Vec<Token<'a>>>,
    casts: Vec<Vec<Cast>>,
}

/// The part of each path that follows the folder which all are in, without an ending.
pub(super) fn stems(files: &[PathBuf]) -> Vec<String> {
    let is_common = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
    let folder = files[0].ancestors().skip(1).find(is_common).unwrap_or(Path::new(""));
    let stem = |file: &PathBuf| {
        let name = file.strip_prefix(folder).unwrap_or(file);
        if super::kind(file).is_empty() { name.into() } else { name.with_extension("") }
    };
    files.iter().map(|file| stem(file).to_string_lossy().into()).collect()
}

impl<'a> Names<'a> {
    pub fn new(files: &'a [PathBuf], stems: &'a [String]) -> Self {
        let tokens = tokens::split(stems);
        let mut names = Self { files, casts: roles::cast(&tokens), tokens };
        names.settle_weak_keys();
        names.settle_labels();
        names
    }

    /// Whether any number has a sign or decimals.
    pub fn has_values(&self) -> bool {
        self.tokens.iter().flatten().any(|token| token.is_negative || !token.decimals.is_empty())
    }

    fn tokens_of(&self, file: usize, role: Role) -> impl Iterator<Item = &Token<'a>> {
        self.tokens[file]
            .iter()
            .zip(&self.casts[file])
            .filter(move |(_, cast)| cast.role == role)
            .map(|(token, _)| token)
    }

    /// Bytes that tell and sort the places of files in `roles`.
    fn key(&self, file: usize, roles: &[Role]) -> Vec<u8> {
        let mut key = Vec::new();
        for &role in roles {
            self.tokens_of(file, role).for_each(|token| token.append_key(&mut key));
            key.push(0);
        }
        key
    }

    /// How many different places `files` have in `roles`.
    fn count(&self, files: &[usize], roles: &[Role]) -> usize {
        files.iter().map(|&file| self.key(file, roles)).collect::<HashSet<_>>().len()
    }

    fn all(&self) -> Vec<usize> {
        (0..self.files.len()).collect()
    }

    /// Where one number is all that differs between the names, a weak key just counts frames.
    fn settle_weak_keys(&mut self) {
        let spelled = |token: &Token<'_>| token.spelled().to_lowercase();
        let differs =
            |&at: &usize| self.tokens.iter().any(|own| own.get(at).map(spelled) != self.tokens[0].get(at).map(spelled));
        let longest = self.tokens.iter().map(Vec::len).max().unwrap_or(0);
        if (0..longest).filter(differs).count() == 1 {
            self.casts.iter_mut().flatten().filter(|cast| cast.is_weak).for_each(|cast| cast.role = Role::Counter);
        }
    }

    /// Other words part the files into series, if their numbers alone do not tell them apart.
    fn settle_labels(&mut self) {
        let all = self.all();
        let numbered = self.count(&all, &[&AXES[..], &[Role::Series]].concat());
        let is_needed = numbered < self.count(&all, &[&AXES[..], &[Role::Series, Role::Label]].concat());
        let labels = self.count(&all, &[Role::Label]);
        if is_needed && labels < all.len() {
            self.casts
                .iter_mut()
                .flatten()
                .filter(|cast| cast.role == Role::Label)
                .for_each(|cast| cast.role = Role::Series);
        } else if is_needed {
            // Names without a common pattern are frames in their natural order.
            self.casts.iter_mut().flatten().for_each(|cast| cast.role = Role::Label);
        }
    }

    /// What a file's name says of `role`, less the parts that all names have.
    fn spelled(&self, file: usize, role: Role) -> String {
        let parts = |file: usize| {
            let mut parts: Vec<String> = Vec::new();
            let mut is_open = false;
            for (token, cast) in self.tokens[file].iter().zip(&self.casts[file]) {
                match parts.last_mut() {
                    _ if cast.role != role => {}
                    Some(part) if is_open && token.is_number() => part.extend([token.lead, &token.spelled()]),
                    _ => parts.push(token.spelled()),
                }
                is_open = cast.role == role && !token.is_number();
            }
            parts
        };
        let is_own = |part: &String| (0..self.files.len()).any(|other| !parts(other).contains(part));
        Vec::from_iter(parts(file).into_iter().filter(is_own)).join("_")
    }

    /// The files of each series, in natural order.
    pub fn series(&self) -> Vec<Vec<usize>> {
        let mut all = self.all();
        all.sort_by_cached_key(|&file| tokens::natural_key(&self.tokens[file]));
        let mut series: BTreeMap<Vec<u8>, Vec<usize>> = BTreeMap::new();
        all.into_iter().for_each(|file| series.entry(self.key(file, &[Role::Series])).or_default().push(file));
        series.into_values().collect()
    }

    pub fn describe(&self, files: &[usize]) -> Series {
        let first = self.files[files[0]].file_name().unwrap_or_default().to_string_lossy();
        let about = if files.len() == 1 { first.into() } else { format!("{} files from {first}", files.len()) };
        Series::new(self.spelled(files[0], Role::Series), about)
    }

    /// Arranges the files of one series.
    pub fn stack(&self, path: &Path, files: &[usize]) -> Result<Stack> {
        let mut roles = Vec::from_iter(AXES.into_iter().filter(|&role| self.count(files, &[role]) > 1));
        // A serial number or a time stamp beside the axes adds nothing.
        if roles.len() > 1 && roles[0] == Role::Counter && self.count(files, &roles[1..]) == files.len() {
            roles.remove(0);
        }
        let paths = |files: &[usize]| files.iter().map(|&file| self.files[file].clone()).collect();
        if matches!(roles[..], [] | [Role::Counter]) {
            return Ok(Stack { files: paths(files), axes: "t".into(), shape: vec![files.len()] });
        }
        let letter = |role: &Role| match role {
            Role::Counter if roles.contains(&Role::Time) => 'q',
            Role::Channel => 'c',
            Role::Depth => 'z',
            _ => 't',
        };
        let shape = roles.iter().map(|&role| self.count(files, &[role])).collect();
        Ok(Stack {
            files: paths(&self.in_order(path, files, &roles)?),
            axes: roles.iter().map(letter).collect(),
            shape,
        })
    }

    /// `files` in C order along `roles`, if there is one for each combination.
    fn in_order(&self, path: &Path, files: &[usize], roles: &[Role]) -> Result<Vec<usize>> {
        let mut placed = BTreeMap::new();
        for &file in files {
            if let Some(other) = placed.insert(Vec::from_iter(roles.iter().map(|&role| self.key(file, &[role]))), file)
            {
                let problem = format!("{:?} and {:?} name the same frame", self.files[other], self.files[file]);
                return Err(Error::format(
                    path,
                    format!("{problem}; move one away, or choose the files with a pattern"),
                ));
            }
        }
        let along = |axis: usize| Vec::from_iter(BTreeSet::from_iter(placed.keys().map(|place| &place[axis])));
        let axes = Vec::from_iter((0..roles.len()).map(along));
        let total = axes.iter().fold(1usize, |total, keys| total.saturating_mul(keys.len()));
        let place = |mut number: usize| {
            let mut place = vec![Vec::new(); axes.len()];
            for (key, keys) in place.iter_mut().zip(&axes).rev() {
                key.clone_from(keys[number % keys.len()]);
                number /= keys.len();
            }
            place
        };
        let Some(missing) = (0..total).map(place).find(|place| !placed.contains_key(place)) else {
            return Ok(placed.into_values().collect());
        };
        let name = |axis: usize| {
            let example =
                placed.iter().find(|(place, _)| place[axis] == missing[axis]).map_or(files[0], |(_, &file)| file);
            let spelled = self.spelled(example, roles[axis]);
            if spelled.is_empty() { format!("what {:?} lacks", self.files[example]) } else { spelled }
        };
        let names = Vec::from_iter((0..roles.len()).map(name)).join(" and ");
        let remedy = "add it, or choose a complete set of files with a pattern";
        Err(Error::format(path, format!("there is no file for {names}, though there are others for each; {remedy}")))
    }
}
