//! Statistics of labelled regions and of boxes.

mod boxes;
mod columns;
mod corners;
mod feature;
mod grid;
mod job;
pub(crate) mod labels;
mod lattice;
mod mesh;
mod shapes;
#[cfg(test)]
mod tests;
pub(crate) mod texture;
mod weighted;

use columns::{Shapes, repeat};
use corners::Corners;
use feature::Detail;
pub use feature::Feature;
use grid::Grid;
pub use job::{Sides, Tiles};
use labels::Labels;
pub use lattice::Lattice;
pub(crate) use mesh::Mesh;
use shapes::Measured;

use crate::array::{axes, flat_steps, shape_text};
use crate::cpu::memory;
use crate::group::{Rules, Spec, Task, Values, rule_setters};
use crate::run::{Cost, Input, Memory, Session, check_broadcast};
use crate::stat::Basis;
use crate::texture::{Settings, texture_setters};
use crate::{
    Array, Clip, DType, Device, Error, GpuStream, GpuView, Layout, Options, Result, Source, Stat, Table, View,
};

/// How the last axes of an input are cut into regions. The axes before them are frames, which share the regions.
#[non_exhaustive]
pub enum Partition<'a, A: ?Sized> {
    /// An array of integers, or of floats that hold whole numbers. Each value but 0 and NaN is a region.
    Labels(&'a A),
    /// An array with a row for each box: all its starts, then all its stops. Boxes may overlap and may be empty.
    Boxes(View<'a>),
    /// Windows that start at the multiples of `step`, up to the first that reaches the edge, where it is clipped.
    Grid {
        /// A window's length along each axis.
        size: &'a [usize],
        /// The distance between windows along each axis.
        step: &'a [usize],
    },
}

impl<A: ?Sized> Clone for Partition<'_, A> {
    fn clone(&self) -> Self {
        match *self {
            Self::Labels(labels) => Self::Labels(labels),
            Self::Boxes(ref corners) => Self::Boxes(corners.clone()),
            Self::Grid { size, step } => Self::Grid { size, step },
        }
    }
}

/// A table with a row for each region and frame.
///
/// Rows run frame by frame. The first columns are `frame`, if there are axes before the regions'; and `label`, in
/// rising order, or the number of the `box`, or that of the `window` with its starts.
///
/// ```
/// use voxlane::{Feature, Partition, Regions, Stat, View};
///
/// let (values, labels) = ([65i8, 70, 3, 9], [7u32, 7, 0, 2]);
/// let (values, labels) = (View::from_slice(&values, &[4])?, View::from_slice(&labels, &[4])?);
/// let table = Regions::new(&[Stat::Median.into(), Feature::Centroid]).run(&values, Partition::Labels(&labels))?;
/// assert_eq!(table.column("label").unwrap().as_slice::<i64>().unwrap(), [2, 7]);
/// assert_eq!(table.column("median").unwrap().as_slice::<f64>().unwrap(), [9.0, 67.5]);
/// assert_eq!(table.column("centroid_x").unwrap().as_slice::<f64>().unwrap(), [3.0, 0.5]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Regions<'a> {
    features: Vec<Feature>,
    tiles: Option<Tiles>,
    spacing: Option<Vec<f64>>,
    lattice: Option<Lattice>,
    mask: Option<&'a dyn Source>,
    rules: Rules,
    clip: Option<Clip>,
    texture: Settings,
    options: Options<'a>,
}

type Columns = Vec<(String, Array)>;

/// A checked partition.
enum Cut<'a> {
    Labels(Input<'a>),
    Boxes(Corners<'a>),
    Grid(Grid),
}

/// A checked job on an input.
struct Plan<'a> {
    features: &'a [Feature],
    spec: Spec,
    texture: Option<texture::Plan>,
    input: Input<'a>,
    mask: Option<Input<'a>>,
    cut: Cut<'a>,
    /// The number of the regions' axes.
    ndim: usize,
    voxel_volume: f64,
    lattice: Lattice,
    /// As [`Measured::spans`].
    spans: Vec<[i64; 2]>,
    /// The fewest and the most voxels that a region may have.
    sizes: (usize, usize),
    /// The values to read, in all.
    work: usize,
}

impl<'a> Regions<'a> {
    /// A job with the columns of each of `features`. Arguments are checked when it runs.
    pub fn new(features: &[Feature]) -> Self {
        Self {
            features: features.to_vec(),
            tiles: None,
            spacing: None,
            lattice: None,
            mask: None,
            rules: Rules::default(),
            clip: None,
            texture: Settings::default(),
            options: Options::new(),
        }
    }

    /// The size of a voxel, for volumes and shapes: one value, one for each axis of the input, or else one for each
    /// axis of the regions.
    pub fn spacing(mut self, spacing: &[f64]) -> Self {
        self.spacing = Some(spacing.to_vec());
        self
    }

    /// For a part of an image, the lattice of the [whole](crate::Plan::lattice).
    #[doc(hidden)]
    pub fn lattice(self, lattice: Lattice) -> Self {
        Self { lattice: Some(lattice), ..self }
    }

    /// The regions of its [plan](crate::Job), in place of labels.
    pub fn tiles(self, tiles: Tiles) -> Self {
        Self { tiles: Some(tiles), ..self }
    }

    /// Leaves each region's outliers out of all its statistics, as a mask would. Its shapes stay as they are. Texture
    /// and the weighted centroid are refused.
    pub fn clip(self, clip: Clip) -> Self {
        Self { clip: Some(clip), ..self }
    }

    rule_setters!('a);
    texture_setters!();

    /// Computes the table. The arg statistics count the voxels of a frame in C order.
    pub fn run(&self, input: &dyn Source, by: Partition<'_, dyn Source + '_>) -> Result<Table> {
        let plan = self.checked(Input::Host(input), self.mask.map(Input::Host), by.clone(), Input::Host)?;
        let labels = if let Cut::Labels(Input::Host(labels)) = plan.cut { Some(labels) } else { None };
        let in_memory = [input].into_iter().chain(self.mask).chain(labels).all(|source| source.as_view().is_some());
        let mut cost = Cost { job: "regions", kernels: 10.0, ..plan.spec.cost(plan.work) };
        cost.cpu_seconds += labels.map_or(0.0, |labels| 3e-9 * labels.shape().iter().product::<usize>() as f64);
        plan.texture.iter().for_each(|texture| texture.add_cost(&mut cost, plan.work));
        cost.bytes = input
            .shape()
            .iter()
            .product::<usize>()
            .saturating_mul(input.dtype().size() + labels.map_or(0, |labels| labels.dtype().size()));
        let weighted =
            self.is_weighted().then(|| self.weighted(input, &by, plan.ndim)).transpose()?.unwrap_or_default();
        let (columns, device) =
            Session::on_host(&self.options, (plan.work, cost, in_memory), |session| plan.run(session, &weighted))?;
        Ok(Table { columns, device })
    }

    /// As [`Self::run`], on `stream`, for arrays that are on its GPU; it waits for the results. The mask is given
    /// here, not by [`Self::mask`].
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        mask: Option<&GpuView>,
        by: Partition<'_, GpuView>,
    ) -> Result<Table> {
        if self.mask.is_some() {
            return Err(Error::on_host("mask"));
        }
        let plan = self.checked(Input::Gpu(input), mask.map(Input::Gpu), by.clone(), Input::Gpu)?;
        let weighted = self.is_weighted().then(|| self.weighted_on_gpu(stream, (input, mask), &by, plan.ndim));
        let weighted = weighted.transpose()?.unwrap_or_default();
        let cost = Cost { job: "regions", ..plan.spec.cost(input.layout.len()) };
        let columns =
            Session::on_gpu(&self.options, stream, (plan.work, cost), |session| plan.run(session, &weighted))?;
        Ok(Table { columns, device: Device::Cuda(stream.ordinal()) })
    }

    fn is_weighted(&self) -> bool {
        self.features.contains(&Feature::WeightedCentroid)
    }

    fn stats(&self) -> Result<Vec<Stat>> {
        let stats: Vec<Stat> = self
            .features
            .iter()
            .filter_map(|feature| if let Feature::Stat(stat) = feature { Some(*stat) } else { None })
            .collect();
        if !stats.is_empty() || self.features.is_empty() {
            Stat::check_list(&stats)?;
        }
        match (1..self.features.len()).find(|&i| self.features[..i].contains(&self.features[i])) {
            Some(i) => Err(Error::argument("stat", format!("{} is asked for twice; name it once", self.features[i]))),
            None => Ok(stats),
        }
    }

    fn check_clip(&self, stats: &[Stat]) -> Result<()> {
        let is_unclipped = |own: &&Feature| matches!(own, Feature::WeightedCentroid | Feature::Stat(Stat::Texture(_)));
        let problem = match self.features.iter().find(is_unclipped) {
            _ if self.clip.is_none() => return Ok(()),
            Some(feature) => format!(
                "{feature} cannot be clipped; ask for it in a call of its own, where a mask can leave out what lies \
                 beyond each region's clipped min and max"
            ),
            None if stats.is_empty() => "it would have no effect, as shapes ignore the values; leave it out".into(),
            None => return Ok(()),
        };
        Err(Error::argument("clip", problem))
    }

    /// What the statistics need of regions of at most `longest` voxels along `ndim` axes.
    fn specs(&self, dtype: DType, ndim: usize, longest: usize) -> Result<(Spec, Option<texture::Plan>)> {
        let stats = self.stats()?;
        self.check_clip(&stats)?;
        let texture = self.texture.check(&stats, self.rules.bin_width, dtype)?;
        let (textured, plain): (Vec<Stat>, Vec<Stat>) =
            stats.into_iter().partition(|&stat| self.texture.feature(stat).is_some());
        let bin_width = self.rules.bin_width.filter(|_| plain.iter().any(|stat| stat.basis() == Basis::Bins));
        let texture = texture.map(|spec| texture::Plan::new(spec, textured, &self.rules, ndim, longest)).transpose()?;
        Ok((Spec::new(&plain, &Rules { bin_width, ..self.rules }, dtype, longest, true)?.clipped(self.clip)?, texture))
    }

    fn checked<'p, A: ?Sized>(
        &'p self,
        input: Input<'p>,
        mask: Option<Input<'p>>,
        by: Partition<'p, A>,
        as_input: impl Fn(&'p A) -> Input<'p>,
    ) -> Result<Plan<'p>> {
        let shape = input.shape();
        Layout::c_order(DType::F64, shape)?;
        mask.map(|mask| check_broadcast("mask", mask.shape(), shape)).transpose()?;
        let (cut, ndim) = match by {
            Partition::Labels(labels) => {
                let labels = as_input(labels);
                if labels.shape().is_empty() || !shape.ends_with(labels.shape()) {
                    let (own, shape) = (shape_text(labels.shape()), shape_text(shape));
                    let problem =
                        format!("its shape is {own}; give one of the input's shape {shape}, or of its last axes");
                    return Err(Error::argument("labels", problem));
                }
                (Cut::Labels(labels), labels.shape().len())
            }
            Partition::Boxes(array) => {
                let (corners, ndim) = (corners::read(&array, shape)?, array.shape()[1] / 2);
                (Cut::Boxes(Corners::new(corners, &shape[shape.len() - ndim..])?), ndim)
            }
            Partition::Grid { size, step } => (Cut::Grid(Grid::new(size, step, shape)?), size.len()),
        };
        let (frames, region) = shape.split_at(shape.len() - ndim);
        let (sizes, voxels) = match &cut {
            Cut::Labels(_) => ((0, region.iter().product()), region.iter().product()),
            Cut::Boxes(corners) => (corners.sizes, corners.voxels),
            Cut::Grid(grid) => ((0, grid.longest()), grid.len().saturating_mul(grid.longest())),
        };
        let spacing = axes::spacing(self.spacing.as_deref(), &Vec::from_iter(frames.len()..shape.len()), shape.len())?;
        let (spec, texture) = self.specs(input.dtype(), ndim, sizes.1)?;
        let work = frames.iter().product::<usize>().saturating_mul(voxels);
        self.features.iter().try_for_each(|feature| feature.check(ndim, matches!(cut, Cut::Labels(_))))?;
        let span = |axis: usize| [self.options.start(axis) as i64, self.options.whole(shape)[axis] as i64];
        Ok(Plan {
            lattice: self.lattice.clone().unwrap_or_else(|| Lattice::upright(&spacing)),
            spans: (frames.len()..shape.len()).map(span).collect(),
            features: &self.features,
            spec,
            texture,
            input,
            mask,
            cut,
            ndim,
            voxel_volume: spacing.iter().product(),
            sizes,
            work,
        })
    }
}

impl Plan<'_> {
    /// The lengths of the frames' axes and of the regions'.
    fn split(&self) -> (&[usize], &[usize]) {
        self.input.shape().split_at(self.input.shape().len() - self.ndim)
    }

    /// What a step along each axis adds to the row of a table of so many regions, or to the index of a value.
    fn weights(&self, regions: usize) -> Vec<usize> {
        let (frames, region) = self.split();
        flat_steps(frames).iter().map(|step| step * regions).chain(flat_steps(region)).collect()
    }

    fn run(&self, session: &Session<'_>, weighted: &Columns) -> Result<Columns> {
        let labels = if let Cut::Labels(labels) = self.cut { Some(labels) } else { None };
        let values = &mut Values::new(session, self.input, self.mask, labels);
        let numbered = |rows| columns::numbers(rows, |row| row as i64);
        let with_texture = |values: &mut Values<'_>, regions: texture::Regions<'_>| {
            let columns =
                self.texture.as_ref().map(|texture| texture.columns(session, values, self.split().0, regions));
            Ok::<_, Error>([weighted.clone(), columns.transpose()?.unwrap_or_default()])
        };
        let unlabelled = |shapes, len| texture::Regions { shapes, len, ndim: self.ndim, label: None };
        match &self.cut {
            Cut::Labels(labels) => {
                let details = self.features.iter().map(|feature| feature.detail());
                let detail =
                    details.chain(self.texture.as_ref().map(|_| Detail::Extents)).max().unwrap_or(Detail::Count);
                let labels = Labels::survey(session, *labels, (&self.spec, &mut *values), self.input.shape(), detail)?;
                let (regions, weights) = (labels.found.len(), self.weights(labels.found.len()));
                let meshes = self.meshes(&labels, values)?;
                let results = self.measure(session, regions, |task| labels.measure(task, values, &weights))?;
                let found = &labels.into_found();
                let label = |region| found.label(region);
                let ready = with_texture(
                    values,
                    texture::Regions { shapes: found, len: regions, ndim: self.ndim, label: Some(&label) },
                )?;
                let shapes = Measured { meshes: &meshes, ..self.measured(found, regions) };
                self.table(session, ("label", &|| found.column()), (shapes, ready), results)
            }
            Cut::Boxes(corners) => {
                let boxes = corners.boxes();
                let results = self.measure(session, boxes.len(), |task| boxes::measure(task, self, values, boxes))?;
                let ready = with_texture(values, unlabelled(&boxes, boxes.len()))?;
                self.table(
                    session,
                    ("box", &|| numbered(boxes.len())),
                    (self.measured(&boxes, boxes.len()), ready),
                    results,
                )
            }
            Cut::Grid(grid) => {
                let results =
                    self.measure(session, grid.len(), |task| boxes::measure_grid(task, self, values, grid))?;
                let ready = with_texture(values, unlabelled(grid, grid.len()))?;
                self.table(
                    session,
                    ("window", &|| numbered(grid.len())),
                    (self.measured(grid, grid.len()), ready),
                    results,
                )
            }
        }
    }

    fn measured<'s>(&'s self, shapes: &'s dyn Shapes, regions: usize) -> Measured<'s> {
        Measured {
            shapes,
            regions,
            lattice: &self.lattice,
            voxel_volume: self.voxel_volume,
            spans: &self.spans,
            meshes: &[],
        }
    }

    /// As [`Measured::meshes`], if any feature needs them.
    fn meshes(&self, labels: &Labels<'_>, values: &mut Values<'_>) -> Result<Vec<[f64; 2]>> {
        if !self.features.iter().any(|feature| feature.needs_mesh()) {
            return Ok(Vec::new());
        }
        let (mesh, voxel) = (Mesh::new(&self.lattice.steps), self.lattice.voxel_volume());
        Ok(memory::collect(labels.meshes(values, &mesh)?.into_iter().enumerate().map(|(region, sums)| {
            let [surface, excess] = mesh.measures(sums);
            [surface, (labels.found.voxels(region) as f64 + excess) * voxel]
        })))
    }

    /// The columns of the statistics, which `work` fills for so many regions in every frame.
    fn measure(
        &self,
        session: &Session<'_>,
        regions: usize,
        work: impl FnOnce(&Task<'_>) -> Result<()>,
    ) -> Result<Vec<Memory>> {
        let rows = Layout::c_order(DType::F64, &[self.split().0.iter().product(), regions])?.len();
        let mut columns =
            self.spec.outputs.iter().map(|output| session.allocate(output.dtype, rows)).collect::<Result<Vec<_>>>()?;
        let addresses: Vec<u64> = columns.iter_mut().map(Memory::address).collect();
        if rows > 0 && !addresses.is_empty() {
            // SAFETY: the weights give each region of each frame a row of its own.
            work(&unsafe { Task::new(session, &self.spec, &addresses, session.budget.least_scratch()) })?;
        }
        Ok(columns)
    }

    /// Puts the table together. A GPU goes on with the `results` until all else is made.
    fn table(
        &self,
        session: &Session<'_>,
        (name, ids): (&str, &dyn Fn() -> Result<Array>),
        others: (Measured<'_>, [Columns; 2]),
        results: Vec<Memory>,
    ) -> Result<Columns> {
        let (outputs, rows) = (&self.spec.outputs, self.split().0.iter().product::<usize>() * others.0.regions);
        let results = results.into_iter().zip(outputs.iter().map(|output| output.dtype)).collect();
        // SAFETY: they were allocated with these types and this length.
        let (results, (mut table, places)) =
            unsafe { session.fetch_all(results, rows, || self.other_columns((name, ids()?), others)) }?;
        for ((column, output), place) in results.into_iter().zip(outputs).zip(places) {
            table.insert(place, (output.stat.to_string(), column));
        }
        Ok(table)
    }

    /// The columns that are no statistics of groups, and the places of those among all.
    fn other_columns(
        &self,
        (name, ids): (&str, Array),
        (shapes, [mut weighted, mut texture]): (Measured<'_>, [Columns; 2]),
    ) -> Result<(Columns, Vec<usize>)> {
        let (frames, regions, mut table) = (self.split().0.iter().product::<usize>(), ids.shape()[0], Vec::new());
        if !self.split().0.is_empty() {
            table.push((
                "frame".into(),
                columns::patterned(frames * regions, Some((regions, frames)), |row| (row / regions) as i64)?,
            ));
        }
        table.push((name.into(), repeat(ids, frames)?));
        let has_starts = matches!(self.cut, Cut::Grid(_)) && !self.features.contains(&Feature::BoundingBox);
        let mut places = Vec::new();
        let repeated = |columns: Columns| {
            columns.into_iter().map(|(name, column)| Ok((name, repeat(column, frames)?))).collect::<Result<Columns>>()
        };
        table.extend(repeated(shapes.corners(if has_starts { self.ndim } else { 0 })?)?);
        for &feature in self.features {
            let is_own = |(name, _): &(String, Array)| *name == feature.to_string();
            if let Some(place) = texture.iter().position(is_own) {
                table.push(texture.swap_remove(place));
                continue;
            }
            places.extend(matches!(feature, Feature::Stat(_)).then_some(table.len() + places.len()));
            table.extend(if feature == Feature::WeightedCentroid {
                std::mem::take(&mut weighted)
            } else {
                repeated(shapes.columns(feature)?)?
            });
        }
        Ok((table, places))
    }
}
