//! Which of a file's datasets are images.

use std::collections::{HashSet, VecDeque};

use hdf5_reader::messages::link::LinkTarget;
use voxlane::{Error, Result};

use super::attributes::Attributes;
use super::element::Element;
use super::object::Object;
use super::variable::Variable;
use crate::Series;

/// The longest path in a file.
const MAX_PATH: usize = 4096;
/// How NetCDF renames a variable that has the name of a dimension but is not its coordinate.
pub(super) const NOT_A_COORDINATE: &str = "_nc4_non_coord_";

/// A member of a group that is yet to be visited.
struct Member {
    group: Object,
    name: String,
    path: String,
}

/// A dataset that may be an image.
struct Candidate {
    series: Series,
    form: Form,
}

/// From the least to the most like an image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Single,
    List,
    Grid,
}

#[derive(Default)]
struct Walk {
    /// Hard links are in front, so that an object is listed under its own name.
    pending: VecDeque<Member>,
    candidates: Vec<Candidate>,
    /// The paths that other datasets name as their coordinates or bounds.
    described: HashSet<String>,
}

/// The paths that `name`, in an attribute of a dataset of `group`, may mean.
fn meanings(group: &str, name: &str) -> Vec<String> {
    if name.starts_with('/') {
        return vec![name.into()];
    }
    let name = name.trim_start_matches("../");
    let ends = group.match_indices('/').map(|(at, _)| at).chain([group.len()]);
    ends.map(|end| format!("{}/{name}", &group[..end])).collect()
}

/// Whether it is a scale, a palette, or what MATLAB stores as numbers without their being any.
fn is_auxiliary(attributes: &Attributes) -> bool {
    matches!(attributes.text("CLASS"), Some("DIMENSION_SCALE" | "PALETTE"))
        || attributes.text("MATLAB_class") == Some("char")
        || ["MATLAB_empty", "MATLAB_object_decode"].iter().any(|name| attributes.has(name))
}

impl Walk {
    fn enter(&mut self, group: &Object, path: &str) -> Result<()> {
        if path.len() > MAX_PATH {
            return Err(group.file.refuse(format!("it has a path of over {MAX_PATH} bytes")));
        }
        let links = group.links()?;
        if path == "/#subsystem#" || links.contains_key("jc") && group.attributes()?.has("MATLAB_sparse") {
            return Ok(());
        }
        let member =
            |name: &String| Member { group: group.clone(), name: name.clone(), path: format!("{path}/{name}") };
        let is_hard = |name: &&String| matches!(links[*name], LinkTarget::Hard { .. });
        links.keys().rev().filter(is_hard).for_each(|name| self.pending.push_front(member(name)));
        self.pending.extend(links.keys().filter(|name| !is_hard(name)).map(member));
        Ok(())
    }

    fn consider(&mut self, object: Object, path: &str) -> Result<()> {
        let attributes = object.attributes()?;
        let group = path.rsplit_once('/').map_or("", |(group, _)| group);
        for names in ["coordinates", "bounds", "climatology"].iter().filter_map(|name| attributes.text(name)) {
            self.described.extend(names.split_whitespace().flat_map(|name| meanings(group, name)));
        }
        let variable = Variable::new(object, path.replace(NOT_A_COORDINATE, ""))?;
        let shape = &variable.shape;
        let has_numbers = match variable.element {
            Element::Number(_) => !shape.is_empty(),
            Element::Exotic(_) => shape.len() > 1,
            _ => false,
        };
        if has_numbers && !shape.contains(&0) && !is_auxiliary(&attributes) {
            let form = match shape.iter().filter(|&&len| len > 1).count() {
                0 => Form::Single,
                // MATLAB gives everything two axes.
                1 if shape.len() == 1 || attributes.has("MATLAB_class") => Form::List,
                _ => Form::Grid,
            };
            self.candidates.push(Candidate { series: variable.series(), form });
        }
        Ok(())
    }
}

/// The images of a file, each once. Lists of numbers count only if there is nothing else.
pub(super) fn images(root: &Object) -> Result<Vec<Series>> {
    let mut walk = Walk::default();
    let mut seen = HashSet::from([root.identity()]);
    walk.enter(root, "")?;
    while let Some(Member { group, name, path }) = walk.pending.pop_front() {
        let is_hard = matches!(group.links()?.get(&name), Some(LinkTarget::Hard { .. }));
        match group.find(&name) {
            Ok(Some(object)) if !seen.insert(object.identity()) => {}
            Ok(Some(object)) if object.is_dataset() => walk.consider(object, &path)?,
            Ok(Some(object)) => walk.enter(&object, &path)?,
            Ok(None) => {}
            // It may be an image, so no other is the only one. Choosing it gives the error.
            Err(error) if !is_hard && !matches!(error, Error::Cancelled) => {
                let series = Series::new(path, "a link that cannot be followed");
                walk.candidates.push(Candidate { series, form: Form::Grid });
            }
            Err(error) => return Err(error),
        }
    }
    let Walk { mut candidates, described, .. } = walk;
    candidates.retain(|candidate| !described.contains(&candidate.series.name));
    let best = candidates.iter().map(|candidate| candidate.form).max();
    Ok(candidates.into_iter().filter(|candidate| Some(candidate.form) == best).map(|own| own.series).collect())
}
