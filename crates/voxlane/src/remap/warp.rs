//! Pictures and volumes, moved by a matrix.

use std::sync::Arc;

use super::moves::{Moves, reading};
use super::on_image::with_frame;
use super::{Interpolation, Remap, gathered_type};
use crate::array::{Indices, flat_steps, pick, shape_text};
use crate::{Array, Arrays, Call, DType, Error, Job, Layout, Meta, NanRule, Options, Origin, Outline, Output};
use crate::{Plan, Result, Scalar, Source, View, check_stop};

/// Moves each frame of an image by a matrix, which takes a pixel's `(y, x, 1)` to its place in the result.
///
/// The matrix is `(2, 3)` or `(3, 3)`, which may be a homography; for volumes it is `(3, 4)` or `(4, 4)`. Further axes
/// before those give each frame its own, and all channels share it.
///
/// ```
/// use voxlane::{Options, View, Warp};
///
/// let half_to_the_left = View::from_slice(&[1.0, 0.0, 0.0, 0.0, 1.0, -0.5], &[2, 3])?;
/// let ramp = View::from_slice(&[0u8, 2, 4], &[1, 3])?;
/// let moved = Warp::new(&half_to_the_left)?.shape(&[1, 2]).run(&ramp, Options::new())?;
/// assert_eq!(moved.as_slice::<f32>().unwrap(), [1.0, 3.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Warp {
    matrices: Arc<Array>,
    grid: Grid,
    interpolation: Interpolation,
    keeps_type: bool,
    nan: NanRule,
    fill: Option<Scalar>,
}

/// That of the result.
#[derive(Clone, Debug)]
enum Grid {
    Same,
    Shape(Vec<usize>),
    Like(Box<Outline>),
}

impl Warp {
    /// To a grid that is the input's own. It keeps a copy of the matrix.
    pub fn new(matrix: &View<'_>) -> Result<Self> {
        if !matches!(matrix.shape(), [.., 2 | 3, 3] | [.., 3 | 4, 4]) {
            let remedy = "give (2, 3) or (3, 3), for volumes (3, 4) or (4, 4), or a stack with one for each frame";
            return Err(Error::argument("matrix", format!("its shape is {}; {remedy}", shape_text(matrix.shape()))));
        }
        Ok(Self {
            matrices: Arc::new(matrix.to_array()?),
            grid: Grid::Same,
            interpolation: Interpolation::Linear,
            keeps_type: false,
            nan: NanRule::default(),
            fill: None,
        })
    }

    /// To frames of this shape, which have no place in the world. It may also have the input's other axes, or colours
    /// last.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { grid: Grid::Shape(shape.into()), ..self }
    }

    /// To frames with the shape and the geometry of another image's.
    pub fn like(self, image: Outline) -> Self {
        Self { grid: Grid::Like(Box::new(image)), ..self }
    }

    /// By default linear. The nearest value keeps the type, and the others are real.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// As [`Remapping::keep_type`](crate::Remapping::keep_type).
    pub fn keep_type(self, keeps_type: bool) -> Self {
        Self { keeps_type, ..self }
    }

    /// What a NaN does; by default it takes no part.
    pub fn nan(self, nan: NanRule) -> Self {
        Self { nan, ..self }
    }

    /// The result outside the input and behind the horizon; by default NaN, or 0 in an integer result.
    pub fn fill(self, fill: Scalar) -> Self {
        Self { fill: Some(fill), ..self }
    }

    /// The result for a bare array. For an image, a file to write or an array on a GPU, [plan](Job::plan) it.
    pub fn run(&self, input: &dyn Source, options: Options<'_>) -> Result<Array> {
        let plan = self.plan(&Call::new(Outline::of(input, None)))?;
        Ok(plan.arrays(Arrays::of(input), options)?.remove(0))
    }

    /// The axes that it moves.
    fn ndim(&self) -> usize {
        self.matrices.shape()[self.matrices.shape().len() - 1] - 1
    }

    /// The lengths of the axes that count matrices.
    fn stack(&self) -> &[usize] {
        &self.matrices.shape()[..self.matrices.shape().len() - 2]
    }

    /// The image of a call, and its axes that the matrix moves.
    fn frame(&self, call: &Call<'_>, is_settled: bool) -> Result<(Outline, Vec<usize>)> {
        let image = call.image(is_settled || (self.ndim() == 3 && call.arrays.input.shape.len() == 3))?;
        let axes = match self.ndim() {
            2 if call.axes.is_some() => call.rows_and_columns(&image)?.into(),
            2 => call.rows_and_columns(&image).map(Vec::from).unwrap_or_default(),
            _ => call.named_axes(&image, None)?.unwrap_or_else(|| image.spatial()),
        };
        if axes.len() != self.ndim() || pick(&image.shape, &axes).contains(&0) {
            let (ndim, shape, letters) = (self.ndim(), shape_text(&image.shape), &image.meta().axes);
            let problem = format!("it moves frames of {ndim} axes, but the image is {shape} ({letters})");
            return Err(Error::argument("matrix", format!("{problem}; pass an image with such frames, or name axes=")));
        }
        Ok((image, axes))
    }

    /// The shape of the result's frames, and its axes and geometry, with the `frame` last.
    fn grid(&self, image: &Outline, whole: &[usize], frame: &[usize]) -> Result<(Vec<usize>, Option<Meta>)> {
        let order = image.order_with(frame);
        let leading = &order[..order.len() - frame.len()];
        let unplaced = || image.meta.as_ref().map(|meta| with_frame(meta, leading, frame.len(), 1.0));
        match &self.grid {
            Grid::Same => Ok((pick(&image.shape, frame), image.meta.as_ref().map(|meta| meta.keeping(&order)))),
            Grid::Shape(shape) => {
                let repeats_the_rest = || leading.iter().all(|&axis| shape[axis] == whole[axis]);
                let lengths = match shape[..] {
                    _ if shape.len() == frame.len() => Some(shape.clone()),
                    _ if shape.len() == whole.len() && repeats_the_rest() => Some(pick(shape, frame)),
                    [height, width, 1..=4] => Some(vec![height, width]),
                    _ => None,
                };
                let lengths = lengths.filter(|lengths| !lengths.contains(&0)).ok_or_else(|| {
                    let (own, count) = (shape_text(shape), frame.len());
                    Error::argument(
                        "shape",
                        format!("{own} will not do; give a frame's {count} lengths, each 1 or more"),
                    )
                })?;
                Ok((lengths, unplaced()))
            }
            Grid::Like(like) => {
                like.meta().check(like.shape.len())?;
                let (like, axes) = self.frame(&Call::new(Outline::clone(like).in_colour()), true).map_err(|_| {
                    let own = shape_text(&like.shape);
                    Error::argument("like", format!("its shape is {own}; pass an image with {} in space", frame.len()))
                })?;
                Ok((pick(&like.shape, &axes), unplaced().map(|meta| placed(meta, image, &like.meta().keeping(&axes)))))
            }
        }
    }

    /// The axes of the image that the matrices are counted along, of the `leading` ones of an array of the shape `whole`.
    fn counted_axes(&self, image: &Outline, whole: &[usize], leading: &[usize]) -> Result<Vec<usize>> {
        let those =
            |keeps: fn(char) -> bool| Vec::from_iter(leading.iter().copied().filter(|&i| keeps(image.letter(i))));
        let choices = [those(|letter| letter != 'c'), those(|letter| letter == 't'), those(|_| true)];
        let (stack, frames) = (self.stack(), shape_text(&pick(whole, &choices[0])));
        let fits = |axes: &Vec<usize>| {
            axes.len() == stack.len() && axes.iter().zip(stack).all(|(&axis, &len)| len == whole[axis] || len == 1)
        };
        let is_single = stack.iter().all(|&len| len == 1);
        is_single.then(Vec::new).or_else(|| choices.into_iter().find(fits)).ok_or_else(|| {
            let problem = format!("there are {} of them, but {frames} frames", shape_text(stack));
            Error::argument("matrix", format!("{problem}; give one, or one for each frame"))
        })
    }

    /// The inverses for the frames of `image`, which may be a part of a larger array.
    fn moves(&self, call: &Call<'_>, image: &Outline, leading: &[usize], grids: [&[usize]; 2]) -> Result<Moves> {
        let counted = self.counted_axes(image, call.options.whole(&image.shape), leading)?;
        let (mut start, mut shape) = (vec![0; self.stack().len()], vec![1; self.stack().len()]);
        for (place, &axis) in counted.iter().enumerate().filter(|&(place, _)| self.stack()[place] != 1) {
            (start[place], shape[place]) = (call.options.start(axis) as usize, image.shape[axis]);
        }
        let (all, height) = (self.matrices.view(), self.matrices.shape()[shape.len()]);
        let inverse = |index: Vec<usize>| {
            check_stop()?;
            let index = Vec::from_iter(index.iter().zip(&start).map(|(at, first)| at + first));
            let entry = |row: usize, column: usize| all.get(&[&index[..], &[row, column]].concat()).to_f64();
            let rows = || (0..height).map(|row| (0..=self.ndim()).map(|column| entry(row, column)).collect()).collect();
            reading(rows(), grids[0], grids[1]).map_err(|problem| {
                let name = if index.is_empty() { "it".into() } else { format!("that of frame {index:?}") };
                Error::argument("matrix", format!("{name} is {:?}, but {problem}", rows()))
            })
        };
        let strides = flat_steps(&shape);
        let step = |axis: &usize| {
            counted
                .iter()
                .position(|own| own == axis)
                .filter(|&place| shape[place] > 1)
                .map_or(0, |place| strides[place])
        };
        let steps = leading.iter().map(step).collect();
        Ok(Moves { matrices: Indices(shape).iter().map(inverse).collect::<Result<_>>()?, steps })
    }
}

/// The axes of a result of `image`, whose frames get the geometry of the grid `like`, as far as that holds for them.
fn placed(mut meta: Meta, image: &Outline, like: &Meta) -> Meta {
    let leading = meta.axes.len() - like.axes.len();
    let has_slices = meta.axes[..leading].contains('z');
    if has_slices && image.meta().unit != like.unit {
        return meta;
    }
    meta.spacing[leading..].copy_from_slice(&like.spacing);
    let affine = like.affine.filter(|_| !has_slices && meta.axes.ends_with(&like.axes));
    Meta { unit: like.unit.clone(), affine, ..meta }
}

impl Job for Warp {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("warp", &["mask"])?;
        let (image, frame) = self.frame(call, false)?;
        let order = image.order_with(&frame);
        let leading = &order[..order.len() - frame.len()];
        let source = pick(&image.shape, &frame);
        let (target, meta) = self.grid(&image, call.options.whole(&image.shape), &frame)?;
        let shape = Layout::c_order(DType::F64, &[pick(&image.shape, leading), target.clone()].concat())?.shape;
        let dtype = gathered_type(image.dtype, self.interpolation, self.keeps_type)?;
        crate::stat::fill_bits(dtype, self.fill, &"warp")?;

        let moves = self.moves(call, &image, leading, [&source, &target])?;
        let unmoved = || super::Matrix::new(&vec![vec![0.0; source.len() + 1]; source.len()], &target, 0.0);
        let first = moves.matrices.first().cloned().unwrap_or_else(unmoved);
        let gather = Remap::of_matrices(&source, &target, None, Some(first))?.gather(self.interpolation);
        let gather = gather.keep_type(self.keeps_type).nan(self.nan);
        let mut work = self.fill.into_iter().fold(gather, |job, fill| job.fill(fill));
        work.moves = (moves.matrices.len() > 1).then(|| Arc::new(moves));

        let name = |axis: usize| "zyx"[3 - frame.len() + axis..][..1].into();
        let mut output = Output::of_frames("warp", Outline { shape, dtype, meta }, &order, leading.len(), name);
        if let Grid::Same = self.grid {
            output.origins = (0..order.len()).map(Origin::same).collect();
        }
        let alignments = call.align(&image, &frame)?;
        let mut plan = Plan::new("warp", image, alignments, work).framed(order, frame.len());
        plan.outputs = vec![output];
        Ok(plan)
    }
}
