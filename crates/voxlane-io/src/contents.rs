//! Files that hold several images or levels: what a reader offers, and which of it the caller gets.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::raw::Scale;
use voxlane::{Error, Result};

/// The most images that an error lists.
const LISTED: usize = 12;

/// One of the images in a file or folder.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Series {
    /// What the file calls it, such as a dataset's path. It may be empty.
    pub name: String,
    /// What else tells it from the others, such as its shape and type.
    pub about: String,
}

impl Series {
    pub(crate) fn new(name: impl Into<String>, about: impl Into<String>) -> Self {
        Self { name: name.into(), about: about.into() }
    }

    /// One that is told by its shape and type, as in `5 x 64 x 64 of u16`.
    pub(crate) fn of_array(name: impl Into<String>, shape: &[usize], dtype: impl std::fmt::Display) -> Self {
        Self::new(name, format!("{} of {dtype}", Vec::from_iter(shape.iter().map(usize::to_string)).join(" x ")))
    }

    fn is_named(&self, name: &str) -> bool {
        !self.name.is_empty() && self.name.trim_matches('/') == name.trim_matches('/')
    }
}

impl std::fmt::Display for Series {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.name.is_empty() { f.write_str(&self.about) } else { write!(f, "{:?} ({})", self.name, self.about) }
    }
}

/// What there is to choose from in a file or folder.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// Its images. It is empty for a format that can hold only one.
    pub series: Vec<Series>,
    /// The shape of each level of the chosen image, finest first. It is empty for a format without pyramids.
    pub levels: Vec<Vec<usize>>,
    /// Whether the image has other values [as labels](crate::OpenOptions::labels).
    pub has_labels: bool,
    /// The slope and intercept that give its values from stored integers, if its labels follow from those values.
    pub label_scale: Option<[f64; 2]>,
}

/// What the caller has asked for. Readers tell it what they have, and it answers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    pub series: Option<String>,
    pub level: usize,
    pub labels: bool,
    offered: Arc<Mutex<Contents>>,
}

impl Choice {
    /// The same wishes, for another opening.
    pub fn anew(&self) -> Self {
        Self { offered: Arc::default(), ..self.clone() }
    }

    pub fn offered(&self) -> MutexGuard<'_, Contents> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Which of a file's images to open. Several without a wish are an error that lists them.
    pub fn series(&self, path: &Path, found: Vec<Series>) -> Result<usize> {
        let chosen = choose(path, self.series.as_deref(), &found);
        self.offered().series = found;
        chosen
    }

    /// Which of an image's levels to open, given their shapes from the finest.
    pub fn level(&self, path: &Path, shapes: Vec<Vec<usize>>) -> Result<usize> {
        let last = shapes.len().saturating_sub(1);
        self.offered().levels = shapes;
        let has = if last == 0 { "only level 0".into() } else { format!("the levels 0 to {last}") };
        let refuse = || Error::argument("level", format!("{} is not in {path:?}, which has {has}", self.level));
        (self.level <= last).then_some(self.level).ok_or_else(refuse)
    }

    /// Whether to give labels. Only a reader that would give other values then may ask.
    pub fn wants_labels(&self) -> bool {
        self.offered().has_labels = true;
        self.labels
    }

    /// As [`Self::wants_labels`], for integers that are scaled, or that are floats only to hold no-data.
    pub fn wants_scaled_labels(&self, Scale { slope, intercept }: Scale) -> bool {
        self.offered().label_scale = Some([slope, intercept]);
        self.wants_labels()
    }

    /// Refuses a wish that no reader has answered, unless it is for the one image of `shape`.
    pub fn check_answered(&self, path: &Path, shape: &[usize], dtype: voxlane::DType) -> Result<()> {
        let Contents { series, levels, .. } = self.offered().clone();
        if series.is_empty() {
            self.anew().series(path, vec![Series::of_array("", shape, dtype)])?;
        }
        if levels.is_empty() {
            self.anew().level(path, vec![shape.into()])?;
        }
        Ok(())
    }

    /// Text that tells what was opened from the rest of the file; none for the defaults.
    pub fn fingerprint(&self) -> String {
        let series = self.series.as_ref().map(|series| format!(" series {series:?}"));
        let level = (self.level > 0).then(|| format!(" level {}", self.level));
        let labels = (self.labels && self.offered().has_labels).then(|| " as labels".into());
        [series, level, labels].into_iter().flatten().collect()
    }
}

fn choose(path: &Path, wish: Option<&str>, found: &[Series]) -> Result<usize> {
    let list = || {
        let lines = found.iter().enumerate().take(LISTED).map(|(number, series)| format!("\n  {number}: {series}"));
        let rest = (found.len() > LISTED).then(|| "\n  and more, which `voxlane info` lists".to_owned());
        String::from_iter(lines.chain(rest))
    };
    let refuse = |problem: String| Err(Error::argument("series", format!("{problem}:{}", list())));
    let wish = match (wish, found.len()) {
        (_, 0) => return Err(Error::format(path, "it holds no image of numbers; name another file")),
        (None, 1) => return Ok(0),
        (None, count) => return refuse(format!("{path:?} holds {count} images; choose one by its number or name")),
        (Some(wish), _) => wish,
    };
    let numbered = wish.parse().ok().filter(|&number| number < found.len());
    let named = Vec::from_iter((0..found.len()).filter(|&number| found[number].is_named(wish)));
    match (numbered, &named[..]) {
        (Some(number), named) if named.is_empty() || named.contains(&number) => Ok(number),
        (Some(_), _) => refuse(format!(
            "{wish} is the number of one image in {path:?} and the name of another; give a name after a slash, as /{wish}"
        )),
        (None, &[number]) => Ok(number),
        (None, []) => refuse(format!("{wish:?} is not in {path:?}; choose one of these by its number or name")),
        (None, _) => refuse(format!("{wish:?} names several images in {path:?}; choose one by its number")),
    }
}
