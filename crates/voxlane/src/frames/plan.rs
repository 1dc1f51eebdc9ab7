//! A pipeline, checked against frames of one shape and type, as the operations that both devices carry out.

use std::collections::HashSet;

use super::peak::{self, Search};
use super::step::Step;
use super::{Operand, Pipeline, Threshold, blob, values};
use crate::Border;
use crate::array::shape_text;
use crate::beads::measure::default_band;
use crate::code::Task;
use crate::gaussian::taps::Taps;
use crate::group::Spec;
use crate::run::Cost;
use crate::{Code, DType, Error, Layout, Result};

/// Beyond this, indices and sums within a window would need more bits.
const MAX_PIXELS: usize = 1 << 28;
const MAX_BLOB_SIDE: usize = 1 << 16;

/// What is done to each pixel alone.
#[derive(Clone, Copy, Debug)]
pub(super) enum Point {
    Subtract(f32),
    Divide(f32),
    /// With an index into [`Plan::images`].
    SubtractImage(usize),
    DivideImage(usize),
    Scale(f32),
    Abs,
    Invert(f32),
    Clip(f32, f32),
    Keep(Cutoff),
    /// Makes values below this 0.
    Floor(f32),
    /// Before and after a Gaussian that needs [headroom](crate::gaussian::headroom).
    Shrink,
    Restore,
    /// With an index into [`Plan::pixel_codes`].
    Code(usize),
}

/// The level above which values are kept.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cutoff {
    Fixed(f32),
    /// That of the latest [`Op::Otsu`] or [`Op::Spread`].
    Measured,
}

/// What makes a new image.
#[derive(Debug)]
pub(super) enum Filter {
    /// Reads the window.
    Load,
    /// Keeps the image.
    Same,
    /// With the weights from the middle outwards.
    Gaussian(Vec<f32>),
    /// A Gaussian less a mean.
    Bandpass { weights: Vec<f32>, mean: Mean },
    /// With a brush's [heights](super::Brush::heights).
    Extreme { heights: Vec<u32>, is_max: bool },
}

impl Filter {
    pub fn reads_neighbours(&self) -> bool {
        !matches!(self, Self::Load | Self::Same)
    }
}

/// SciPy's kernel, from the middle outwards.
fn gaussian_weights(sigma: f64) -> Vec<f32> {
    Taps::new(sigma, 0, (4.0 * sigma + 0.5) as usize, (Border::Reflect, usize::MAX)).rounded().weights
}

/// The mean over a square: along each axis a filter with equal `weights`, divided by their `sum`.
#[derive(Debug)]
pub(super) struct Mean {
    pub weights: Vec<f32>,
    pub sum: f32,
    /// Whether each quotient loses its fraction.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Blobs {
    pub keep: Option<usize>,
    pub has_corners: bool,
    /// Without one, the foreground is what is neither 0 nor NaN.
    pub cutoff: Option<Cutoff>,
}

/// A measurement's `column` is the first of its own.
#[derive(Debug)]
pub(super) enum Op<'a> {
    Image(Filter, Vec<Point>),
    Otsu,
    Spread(f64),
    Stats { spec: Spec, column: usize },
    Centroid { column: usize },
    Centre { band: f32, column: Option<usize> },
    Projections { band: f32, about_centre: bool, column: usize },
    Radial { bins: usize, column: usize },
    Code { code: &'a Code, column: usize, outputs: usize },
    Blobs(Blobs),
    Peaks(Search),
}

/// A result of each window.
pub(super) struct Column {
    pub name: String,
    pub dtype: DType,
    /// The axis along which it is a position in the window.
    pub axis: Option<usize>,
}

pub(super) struct Plan<'a> {
    /// The lengths of the axes that count frames.
    pub leading: Vec<usize>,
    pub dtype: DType,
    pub corners: Vec<[usize; 2]>,
    pub size: [usize; 2],
    pub ops: Vec<Op<'a>>,
    pub images: Vec<&'a Operand>,
    pub pixel_codes: Vec<&'a Code>,
    pub columns: Vec<Column>,
}

impl<'a> Plan<'a> {
    pub fn new(pipeline: &'a Pipeline, shape: &[usize], dtype: DType) -> Result<Self> {
        pipeline.check()?;
        let Some((leading, &frame @ [(1..), (1..)])) = shape.split_last_chunk() else {
            let problem = format!("their shape is {}; pass images, with y and x as the last axes", shape_text(shape));
            return Err(Error::argument("frames", problem));
        };
        Layout::c_order(DType::F64, shape)?;
        let (corners, size) = pipeline.windows().unwrap_or((&[[0, 0]], frame));
        let mut plan = Self {
            leading: leading.to_vec(),
            dtype,
            corners: corners.to_vec(),
            size,
            ops: vec![Op::Image(Filter::Load, Vec::new())],
            images: Vec::new(),
            pixel_codes: Vec::new(),
            columns: Vec::new(),
        };
        for (index, step) in pipeline.steps.iter().enumerate() {
            plan.misfit(step, frame).map_or(Ok(()), |problem| Err(step.error(index, problem)))?;
            plan.add(pipeline, index)?;
        }
        if size[0].saturating_mul(size[1]) > MAX_PIXELS {
            let problem = format!("a window of {} has more than 2^28 pixels; crop it", shape_text(&size));
            return Err(Error::argument("frames", problem));
        }
        plan.check_names().map(|()| plan)
    }

    /// Why a step does not suit the frames, and the remedy.
    fn misfit(&self, step: &Step, frame: [usize; 2]) -> Option<String> {
        let (size, frame_text, size_text) = (self.size, shape_text(&frame), shape_text(&self.size));
        match step {
            Step::Crop(corners, _) => {
                let leaves = |corner: &&[usize; 2]| (0..2).any(|i| corner[i].saturating_add(size[i]) > frame[i]);
                let [y, x] = corners.iter().find(leaves)?;
                Some(format!(
                    "the window {size_text} at y = {y}, x = {x} leaves the frame {frame_text}; move or shrink it"
                ))
            }
            Step::Subtract(Operand::Image(image) | Operand::Placed(image, _))
            | Step::Divide(Operand::Image(image) | Operand::Placed(image, _))
                if image.shape() != frame && image.shape() != size =>
            {
                let or = if size == frame { String::new() } else { format!(", or the window's {size_text}") };
                Some(format!(
                    "the image is {}; give one of the frame's size {frame_text}{or}",
                    shape_text(image.shape())
                ))
            }
            Step::Subtract(Operand::Median) | Step::Divide(Operand::Median) if self.frames() == 1 => Some(
                "there is one frame, which is its own median over the stack; pass several, or give a background image"
                    .into(),
            ),
            Step::Blobs { .. } if size.iter().any(|&side| side > MAX_BLOB_SIDE) => {
                Some(format!("the window {size_text} has a side of more than {MAX_BLOB_SIDE}; crop it"))
            }
            _ => None,
        }
    }

    fn add(&mut self, pipeline: &'a Pipeline, index: usize) -> Result<()> {
        let (step, before) = (&*pipeline.steps[index], &pipeline.steps[..index]);
        let (column, [height, width]) = (self.columns.len(), self.size);
        let has_centre = self.ops.iter().any(|op| matches!(op, Op::Centre { column: Some(_), .. }));
        let dtype = self.dtype;
        let may_be_huge = || values::may_be_huge(dtype, before, pipeline.has_extreme_image);
        match step {
            Step::Crop(..) => {}
            Step::Subtract(Operand::Number(value)) => self.point(Point::Subtract(*value as f32)),
            Step::Divide(Operand::Number(value)) => self.point(Point::Divide(*value as f32)),
            Step::Subtract(image) | Step::Divide(image) => {
                let point = if let Step::Subtract(_) = step { Point::SubtractImage } else { Point::DivideImage };
                self.point(point(self.images.len()));
                self.images.push(image);
            }
            Step::Scale(factor) => self.point(Point::Scale(*factor as f32)),
            Step::Abs => self.point(Point::Abs),
            Step::Invert(given) => {
                let top = given.map_or_else(|| values::white(self.dtype, before), Ok).map_err(|problem| {
                    step.error(before.len(), format!("{problem}; give its value as top, or a top of 0 to negate"))
                })?;
                self.point(Point::Invert(top as f32));
            }
            Step::Clip(low, high) => self.point(Point::Clip(*low as f32, *high as f32)),
            Step::PixelCode(code) => {
                self.point(Point::Code(self.pixel_codes.len()));
                self.pixel_codes.push(code);
            }
            Step::Threshold(Threshold::Value(level)) => self.point(Point::Keep(Cutoff::Fixed(*level as f32))),
            Step::Threshold(level) => {
                self.ops.push(if let Threshold::Spread(k) = level { Op::Spread(*k) } else { Op::Otsu });
                self.point(Point::Keep(Cutoff::Measured));
            }
            Step::Gaussian(sigma) => {
                let weights = gaussian_weights(*sigma);
                let needs_headroom = weights.len() > 1 && may_be_huge();
                self.filter(Filter::Gaussian(weights), needs_headroom);
            }
            Step::Bandpass(filter) => {
                let (needs_headroom, weight) = (may_be_huge(), filter.weight());
                let is_whole = !filter.is_exact && !needs_headroom && values::are_whole(self.dtype, before);
                let mean =
                    Mean { weights: vec![weight; filter.size / 2 + 1], sum: filter.size as f32 * weight, is_whole };
                self.filter(Filter::Bandpass { weights: gaussian_weights(filter.sigma), mean }, needs_headroom);
                self.point(Point::Floor(filter.threshold.unwrap_or(is_whole.into()) as f32));
            }
            Step::Peaks(particles) => {
                let follows_whole = matches!(
                    self.ops.last(),
                    Some(Op::Image(Filter::Bandpass { mean, .. }, points)) if mean.is_whole && points.len() == 1
                );
                self.ops.push(Op::Peaks(Search::new(*particles, follows_whole && self.dtype == DType::U8)));
            }
            Step::Erode(brush) | Step::Dilate(brush) | Step::Open(brush) | Step::Close(brush) => {
                let is_max = matches!(step, Step::Dilate(_) | Step::Close(_));
                let second = matches!(step, Step::Open(_) | Step::Close(_)).then_some(!is_max);
                let extreme = |is_max| Op::Image(Filter::Extreme { heights: brush.heights(), is_max }, Vec::new());
                self.ops.extend([is_max].into_iter().chain(second).map(extreme));
            }
            Step::FrameCode(code, names) => {
                names.iter().for_each(|name| self.column(name.clone(), code.result_type(), None));
                self.ops.push(Op::Code { code, column, outputs: names.len() });
            }
            Step::Stats(stats, rules) => {
                let spec = Spec::new(stats, rules, DType::F32, height.saturating_mul(width), true)?;
                spec.outputs.iter().for_each(|output| self.column(output.stat.to_string(), output.dtype, None));
                self.ops.push(Op::Stats { spec, column });
            }
            Step::Centroid => {
                self.position("centroid");
                self.ops.push(Op::Centroid { column });
            }
            Step::Center(band) => {
                self.position("center");
                let band = band.map_or(default_band(self.size), |band| band as f32);
                self.ops.push(Op::Centre { band, column: Some(column) });
            }
            Step::Projections(band) => {
                self.series("along_y", height);
                self.series("along_x", width);
                let (band, about_centre) = (band.unwrap_or(f64::INFINITY) as f32, has_centre && band.is_some());
                self.ops.push(Op::Projections { band, about_centre, column });
            }
            Step::RadialProfile(bins) => {
                let bins = bins.unwrap_or((height.min(width) / 2).max(1));
                self.series("radial", bins);
                let centre = Op::Centre { band: default_band(self.size), column: None };
                self.ops.extend((!has_centre).then_some(centre));
                self.ops.push(Op::Radial { bins, column });
            }
            Step::Blobs { keep, connectivity } => {
                let follows_threshold = before.last().is_some_and(|step| matches!(**step, Step::Threshold(_)));
                let cutoff = if follows_threshold { self.take_cutoff() } else { None };
                self.ops.push(Op::Blobs(Blobs { keep: *keep, has_corners: *connectivity == 8, cutoff }));
            }
        }
        Ok(())
    }

    fn filter(&mut self, filter: Filter, needs_headroom: bool) {
        if needs_headroom {
            self.point(Point::Shrink);
        }
        self.ops.push(Op::Image(filter, Vec::from_iter(needs_headroom.then_some(Point::Restore))));
    }

    /// Fuses a point with the filter before it, if there is one.
    fn point(&mut self, point: Point) {
        match self.ops.last_mut() {
            Some(Op::Image(_, points)) => points.push(point),
            _ => self.ops.push(Op::Image(Filter::Same, vec![point])),
        }
    }

    /// Takes back the threshold that was added last.
    fn take_cutoff(&mut self) -> Option<Cutoff> {
        let Some(Op::Image(_, points)) = self.ops.last_mut() else { return None };
        let Some(Point::Keep(cutoff)) = points.pop() else { return None };
        self.ops.pop_if(|op| matches!(op, Op::Image(Filter::Same, points) if points.is_empty()));
        Some(cutoff)
    }

    /// What a step with so many outputs asks of the user's `frame`.
    pub fn code_task(&self, outputs: usize) -> Task {
        Task { shape: self.size, outputs, windows: self.frames().saturating_mul(self.corners.len()) }
    }

    fn column(&mut self, name: String, dtype: DType, axis: Option<usize>) {
        self.columns.push(Column { name, dtype, axis });
    }

    fn position(&mut self, name: &str) {
        self.column(format!("{name}_y"), DType::F64, Some(0));
        self.column(format!("{name}_x"), DType::F64, Some(1));
    }

    fn series(&mut self, name: &str, len: usize) {
        (0..len).for_each(|i| self.column(format!("{name}_{i}"), DType::F64, None));
    }

    fn check_names(&self) -> Result<()> {
        let mut names = HashSet::from(["frame", "window"]);
        names.extend(self.blobs().iter().flat_map(|_| blob::COLUMNS.map(|(name, _)| name).into_iter().chain(["blob"])));
        names.extend(self.peaks().iter().flat_map(|_| peak::COLUMNS));
        match self.columns.iter().find(|column| !names.insert(&column.name)) {
            Some(Column { name, .. }) => {
                Err(Error::argument("outputs", format!("the table would have {name:?} twice; choose another name")))
            }
            None => Ok(()),
        }
    }

    pub fn frames(&self) -> usize {
        self.leading.iter().product()
    }

    pub fn pixels(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn blobs(&self) -> Option<Blobs> {
        if let Some(Op::Blobs(blobs)) = self.ops.last() { Some(*blobs) } else { None }
    }

    pub fn peaks(&self) -> Option<&Search> {
        if let Some(Op::Peaks(search)) = self.ops.last() { Some(search) } else { None }
    }

    /// Whether a window gives a list of blobs or peaks, with a row for each.
    pub fn gives_lists(&self) -> bool {
        matches!(self.ops.last(), Some(Op::Blobs(_) | Op::Peaks(_)))
    }

    pub fn gives_frames(&self) -> bool {
        self.columns.is_empty() && !self.gives_lists()
    }

    /// Whether a filter needs a second image to write to.
    pub fn has_filters(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Image(filter, _) if filter.reads_neighbours()))
    }

    /// The shape of the processed windows of frames with these leading axes.
    pub fn result_shape(&self, leading: &[usize]) -> Vec<usize> {
        let windows = Some(self.corners.len()).filter(|&windows| windows > 1);
        leading.iter().copied().chain(windows).chain(self.size).collect()
    }

    pub fn cost(&self) -> Cost {
        let nanoseconds = |op: &Op<'_>| match op {
            Op::Image(Filter::Gaussian(weights), _) => 0.15 * weights.len() as f64,
            Op::Image(Filter::Bandpass { weights, mean }, _) => 0.1 * (weights.len() + mean.weights.len()) as f64,
            Op::Image(Filter::Extreme { heights, .. }, _) => 0.2 * heights.len() as f64,
            Op::Image(_, points) => 0.1 + 0.1 * points.len() as f64,
            Op::Stats { spec, .. } => 1e9 * spec.cost(1).cpu_seconds,
            Op::Code { .. } => 3.0,
            _ => 0.5,
        };
        let pixels = self.frames().saturating_mul(self.corners.len()).saturating_mul(self.pixels());
        let cpu_seconds = 1.5e-9 * pixels as f64 * self.ops.iter().map(nanoseconds).sum::<f64>();
        let bytes = pixels.saturating_mul(self.dtype.size() + 4 * usize::from(self.gives_frames()));
        Cost::new("frames", [cpu_seconds, cpu_seconds / 300.0], bytes, 10.0)
    }
}
