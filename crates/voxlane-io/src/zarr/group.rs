//! Finds the images in a store, and which of them is meant.

use std::collections::HashSet;
use std::path::PathBuf;

use voxlane::{Error, Result};

use super::node::Node;
use super::store::Place;
use super::{array, image, ome, variable};
use crate::archive::Zip;
use crate::{Dataset, OpenOptions, Series};

/// The most arrays and groups that are searched for images.
const MAX_NODES: usize = 100_000;

/// What an array or image is to its store. They are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Image,
    /// The labels of an OME image, or another of its pyramids. It is listed, but leaves the image the default.
    Companion,
    /// Coordinates, a single value or text. It opens by its name.
    Auxiliary,
}

struct Found {
    place: Place,
    /// Which of an OME group's `multiscales` it is.
    pyramid: Option<usize>,
    role: Role,
    series: Series,
}

struct Search<'a> {
    /// The folder from which names count.
    root: &'a Place,
    options: &'a OpenOptions,
    found: Vec<Found>,
    visits: usize,
    /// Links may lead in circles.
    groups: HashSet<PathBuf>,
}

/// An array's entry in a list, which gives the stored type.
fn listed(name: String, array: &Node) -> Series {
    match (array.shape(), array::dtype(&array.json)) {
        (Some(shape), _) if shape.is_empty() => Series::new(name, "a single value"),
        (Some(shape), Some(dtype)) => Series::of_array(name, &shape, dtype),
        _ => Series::new(name, "no real numbers"),
    }
}

impl Search<'_> {
    fn add(&mut self, place: &Place, pyramid: Option<usize>, role: Role, series: Series) {
        self.found.push(Found { place: place.clone(), pyramid, role, series });
    }

    fn visit(&mut self, node: &Node, role: Role) -> Result<()> {
        let name = node.place.name_within(&self.root.path);
        if node.is_array {
            self.add(&node.place, None, role, listed(name, node));
            return Ok(());
        }
        if !self.groups.insert(node.place.path.canonicalize().unwrap_or_else(|_| node.place.path.clone())) {
            return Ok(());
        }
        let pyramids = ome::images(&node.attributes);
        let finest = |pyramid| ome::level(node, pyramid, 0).and_then(|place| Node::load(&place));
        // Maps have `multiscales` too, whose levels are groups of variables.
        if pyramids.first().is_none_or(|first| finest(first).is_ok_and(|level| !level.is_array)) {
            return self.visit_members(&node.place, variable::auxiliaries(node).collect(), role);
        }
        for (number, pyramid) in pyramids.iter().enumerate().take(ome::MAX_LEVELS) {
            let (name, role) = match number {
                0 => (name.clone(), role),
                _ => (format!("{name}/{}", pyramid["name"].as_str().unwrap_or("multiscales")), Role::Companion),
            };
            let name = name.trim_start_matches('/');
            let series = finest(pyramid).map_or(Series::new(name, "unreadable"), |level| listed(name.into(), &level));
            self.add(&node.place, Some(number), role, series);
        }
        node.place.node("labels").map_or(Ok(()), |labels| self.visit_members(&labels, HashSet::new(), Role::Companion))
    }

    /// `auxiliaries` are the names of those that only describe others.
    fn visit_members(&mut self, group: &Place, mut auxiliaries: HashSet<String>, role: Role) -> Result<()> {
        let mut arrays = Vec::new();
        for place in group.members()? {
            self.options.stop.check()?;
            self.visits += 1;
            if self.visits > MAX_NODES || place.name_within(&self.root.path).matches('/').count() > 64 {
                let problem = "it has too many arrays and groups to search; name an array's folder";
                return Err(Error::format(&self.root.path, problem));
            }
            let Ok(node) = Node::load(&place) else {
                self.add(&place, None, role, Series::new(place.name_within(&self.root.path), "unreadable"));
                continue;
            };
            if node.is_array {
                auxiliaries.extend(variable::auxiliaries(&node));
                arrays.push((self.found.len(), place.name_within(&group.path)));
            }
            self.visit(&node, role)?;
        }
        for (number, _) in arrays.into_iter().filter(|(_, name)| auxiliaries.contains(name)) {
            self.found[number].role = Role::Auxiliary;
        }
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        // The path of a field in a plate spares reading all the others.
        let wish = self.options.choice.series.as_deref().map(|wish| wish.trim_matches('/'));
        if let Some(place) = wish.filter(|wish| wish.contains('/')).and_then(|wish| self.root.node(wish)) {
            self.visit(&Node::load(&place)?, Role::Image)?;
            if self.found.first().is_some_and(|first| first.place.is(&place)) {
                return Ok(());
            }
            self.found.clear();
            self.groups.clear();
        }
        match self.root.is_node() {
            true => self.visit(&Node::load(self.root)?, Role::Image),
            false => self.visit_members(self.root, HashSet::new(), Role::Image),
        }
    }

    fn choose(self) -> Result<Found> {
        let Self { root, options, mut found, .. } = self;
        let (choice, path) = (&options.choice, &root.path);
        found.sort_by_key(|found| found.role);
        let Some(best) = found.first().map(|first| first.role) else {
            return Err(Error::format(path, "the group holds no array; name the folder of an array or an image"));
        };
        let wish = choice.series.as_deref().map(|wish| wish.trim_matches('/'));
        found.retain(|own| own.role != Role::Auxiliary || own.role == best || wish == Some(&own.series.name));
        let listed = found.iter().map(|found| found.series.clone()).collect();
        if wish.is_none() && found.get(1).is_none_or(|second| second.role != best) {
            choice.offered().series = listed;
            return Ok(found.swap_remove(0));
        }
        Ok(found.swap_remove(choice.series(path, listed)?))
    }
}

fn open_store(root: &Place, options: &OpenOptions) -> Result<Dataset> {
    let mut search = Search { root, options, found: Vec::new(), visits: 0, groups: HashSet::new() };
    search.run()?;
    let Found { place, pyramid, .. } = search.choose()?;
    let node = Node::load(&place)?;
    match pyramid {
        Some(pyramid) => image::open_pyramid(&node, pyramid, root, options),
        None => image::open_array(&node, root, options),
    }
}

/// Opens an array, an OME image, or one of these in a group.
pub(crate) fn open(path: &std::path::Path, options: &OpenOptions) -> Result<Dataset> {
    Ok(open_store(&Place::on_disk(path), options)?.with_files([path.into()]))
}

/// As [`open`], for a store that is the whole of an archive or a folder in it.
pub(crate) fn open_zipped(zip: Zip, options: &OpenOptions) -> Result<Dataset> {
    let top = Place::zipped(zip);
    match &top.members()?[..] {
        [only] if !top.is_node() => open_store(only, options),
        _ => open_store(&top, options),
    }
}
