//! The exact Euclidean distance transform, axis by axis.
//!
//! The first pass finds the nearest voxel outside in each row. Each later one takes, for every voxel, the least of
//! `g(j) + w (i - j)^2` along its line. Near the outside that is a short search, which suits vectors. A line where it runs too
//! long takes the lower envelope of those parabolas instead (Meijster et al. 2000), which costs the same at any distance.
//! Both round the same least value once, so they agree.

mod cpu;
pub(super) mod cuda;

use std::ops::Range;

use super::cutting::{Cutting, Needs, reads};
use super::{Framing, Running, Stack, Task};
use crate::array::{Rows, axes, pick, shape_text};
use crate::image::InVoxels;
use crate::run::{Cost, Engine, Executor, Input, Resident, Results, Room, Session, Step, Store};
use crate::{Arrays, Call, DType, Error, Job, Plan, Result, Sink, Table};

/// The distance from each voxel to the nearest that is 0 or NaN, in the image's unit. It is infinite in a frame without any.
///
/// ```
/// use voxlane::{Array, Deferred, Distance, Options};
///
/// let mask = Deferred::of(Array::from_slice(&[false, true, true, true, false, true], &[6])?, None);
/// let depth = mask.apply(&Distance::new().spacing(&[0.5]))?.compute(Options::new())?;
/// assert_eq!(depth.as_slice::<f32>().unwrap(), [0.0, 0.5, 1.0, 0.5, 0.0, 0.5]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Distance {
    spacing: Option<Vec<f64>>,
    dtype: DType,
}

impl Default for Distance {
    fn default() -> Self {
        Self { spacing: None, dtype: DType::F32 }
    }
}

/// The bits of each axis in a [step to the nearest voxel](Distance::steps).
const STEP_BITS: u32 = 21;
/// The most that spacings may differ by, so that `f32` holds the squares.
const MOST_RATIO: f64 = 1e9;

impl Distance {
    /// With a result of `f32`.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between voxels, in place of the image's: one value, one for each axis of the input, or else one for each
    /// axis of a frame.
    pub fn spacing(self, spacing: &[f64]) -> Self {
        Self { spacing: Some(spacing.into()), ..self }
    }

    /// Whether the result is `f64`.
    pub fn double(self, is_double: bool) -> Self {
        Self { dtype: if is_double { DType::F64 } else { DType::F32 }, ..self }
    }

    /// Makes the result an `i64` with the step to the nearest voxel outside, as `(z << 42) + (y << 21) + x`; or the greatest
    /// `i64` if there is none.
    #[doc(hidden)]
    pub fn steps(self) -> Self {
        Self { dtype: DType::I64, ..self }
    }
}

/// The spacing along a frame's axes as they are named, which must be at right angles.
fn spacing_of(Framing { image, axes, .. }: &Framing, warnings: &mut Vec<String>) -> Result<Vec<f64>> {
    let meta = image.meta();
    let is_mixed =
        axes.iter().any(|&axis| !meta.is_spatial(axis)) && axes.iter().any(|&axis| meta.spacing[axis] != 1.0);
    if is_mixed && axes.len() > 1 {
        let problem = "the axes are not all in space, so they share no unit; give a spacing for each";
        return Err(Error::argument("spacing", problem));
    }
    let cosines = axes.iter().map(|&a| axes.iter().map(|&b| if a == b { 0.0 } else { meta.cosine(a, b) }).collect());
    if let Some(cosine) = cosines.flat_map(|row: Vec<f64>| row).find(|cosine| cosine.abs() > 1e-3) {
        let problem = format!("its grid is sheared by {:.1} degrees", cosine.abs().asin().to_degrees());
        return Err(Error::argument("array", format!("{problem}; resample it to an upright grid, or give a spacing")));
    }
    warnings.extend(InVoxels::doubt(&meta, axes).filter(|_| meta.unit.is_some()));
    axes::spacing(Some(&meta.spacing), axes, image.shape.len())
}

impl Job for Distance {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("distance", &[])?;
        let (framing, mut warnings) = (Framing::new(call, self.spacing.as_deref())?, Vec::new());
        let named = match &self.spacing {
            Some(spacing) => axes::spacing(Some(spacing), &framing.axes, framing.order.len())?,
            None => spacing_of(&framing, &mut warnings)?,
        };
        let (stack, steps) = (framing.stack(), pick(&call.spread(&framing.axes, &named), framing.split().1));
        let unit = steps.iter().copied().fold(f64::INFINITY, f64::min);
        if steps.iter().any(|step| step / unit > MOST_RATIO) {
            return Err(Error::argument(
                "spacing",
                format!("{named:?} differ by over {MOST_RATIO:e} times; check their units"),
            ));
        }
        let longest: usize = 1 << if self.dtype == DType::I64 { STEP_BITS - 1 } else { 30 };
        if stack.frame().iter().any(|&len| len >= longest) {
            let problem = format!("its frames are {}; keep each axis under {longest}", shape_text(stack.frame()));
            return Err(Error::argument("array", problem));
        }
        let rounded = |weight: f64| if self.dtype == DType::F32 { (weight as f32).into() } else { weight };
        let weights = stack.zyx(&steps, unit).map(|step| rounded((step / unit).powi(2)));
        let mut plan = framing.plan(
            call,
            "distance",
            Running(Transform { stack, metric: Metric { weights, unit }, dtype: self.dtype }),
        )?;
        (plan.outputs, plan.warnings) = (vec![framing.output("distance", self.dtype)], warnings);
        Ok(plan)
    }
}

#[derive(Clone, Copy, Debug)]
struct Metric {
    /// The squares of the spacings along z, y and x, in the `unit`.
    weights: [f64; 3],
    /// The finest spacing. An even grid thus has whole numbers for its squared distances.
    unit: f64,
}

/// One pass over a block.
#[derive(Clone, Copy)]
struct Pass {
    metric: Metric,
    /// 0, 1 or 2 for z, y or x.
    axis: usize,
    /// Whether it turns the squares into distances.
    is_last: bool,
    dtype: DType,
    /// The block's rows along x; for a later pass only the first of each line.
    rows: Rows,
    /// The length of the lines, and the bytes between their voxels.
    len: usize,
    stride: isize,
}

#[derive(Debug)]
struct Transform {
    stack: Stack,
    metric: Metric,
    dtype: DType,
}

impl Transform {
    /// Takes a block through some passes, of which 0 is that along x and needs the `input`.
    fn pass(
        &self,
        session: &Session<'_>,
        passes: Range<usize>,
        input: Option<&Resident<'_>>,
        room: &mut Room<'_>,
    ) -> Result<()> {
        for number in passes {
            let mut layout = room.layout().clone();
            let own = layout.shape.len() - 1 - number;
            let (len, stride) = (layout.shape[own], layout.strides[own]);
            layout.shape[own] = if number == 0 { len } else { 1 };
            let (rows, is_last) = (Rows::new(room.address(), &layout), number + 1 == self.stack.ndim);
            let pass = Pass { metric: self.metric, axis: 2 - number, is_last, dtype: self.dtype, rows, len, stride };
            // SAFETY: the pass describes the room, whose neighbours along x are adjacent and aligned, and the input has its shape.
            unsafe {
                match (session.engine, input.filter(|_| number == 0)) {
                    (Engine::Cpu(level, _), Some(input)) => cpu::along_rows(session, level, input, &pass),
                    (Engine::Cpu(level, _), None) => cpu::across_rows(session, level, &pass),
                    (Engine::Gpu(stream), Some(input)) => cuda::along_rows(stream, input, &pass),
                    (Engine::Gpu(stream), None) => cuda::across_rows(session, stream, &pass),
                }
            }?;
            session.count(room.layout().len() / self.stack.ndim)?;
        }
        Ok(())
    }

    /// The smallest part of a frame that some passes need.
    fn least(&self, passes: Range<usize>) -> Vec<usize> {
        let sides = self.stack.frame().iter().rev().enumerate();
        sides.map(|(number, &len)| if passes.contains(&number) { len } else { 1 }).rev().collect()
    }

    /// Some passes from `input` to `results`, block by block.
    fn stage(
        &self,
        session: &Session<'_>,
        passes: Range<usize>,
        input: Input<'_>,
        results: &mut Results<'_, '_>,
    ) -> Result<()> {
        let mut executor = Executor::new(session, [input]);
        let bits = |frames: usize, part: &[usize]| {
            let (voxels, width) = (frames * part.iter().product::<usize>(), part[part.len() - 1]);
            if session.engine.gpu().is_some() { voxels / width * width.div_ceil(32) * 8 } else { 0 }
        };
        let least = self.least(passes.clone());
        session.require(2 * least.iter().product::<usize>() * executor.bytes_per_voxel(results))?;
        let cutting = Cutting::new(&self.stack, &mut executor, results, Needs { least, scratch: &bits });
        let steps = cutting.all().map(|(_, block)| Step {
            own: (),
            reads: reads(&block, 1),
            units: block.len() * passes.len() / self.stack.ndim,
            write: Some(block),
        });
        executor.run(steps, results, |(), read, rooms| {
            if passes.start > 0 {
                session.copy(&read[0], &mut rooms[0])?;
            }
            self.pass(session, passes.clone(), Some(&read[0]), &mut rooms[0])
        })
    }

    /// From the pass `first` on, those that blocks within the budget can take together.
    fn next_passes(&self, session: &Session<'_>, first: usize, input: DType) -> Range<usize> {
        let bytes = |stop| self.least(first..stop).iter().product::<usize>() * (input.size() + self.dtype.size());
        let fits = |&stop: &usize| bytes(stop) <= session.budget.for_steps().min(super::LARGEST_BLOCK);
        first..(first + 2..=self.stack.ndim).rfind(fits).unwrap_or(first + 1)
    }

    /// Takes the stages through `store`, up to the last. Gives that one's passes.
    fn early_stages(
        &self,
        session: &Session<'_>,
        mut passes: Range<usize>,
        input: Input<'_>,
        store: &Store<'_>,
    ) -> Result<Range<usize>> {
        while passes.end < self.stack.ndim {
            let from = if passes.start == 0 { input } else { Input::Host(store) };
            self.stage(session, passes.clone(), from, &mut Results::Sinks(&mut [&mut { store }]))?;
            passes = self.next_passes(session, passes.end, self.dtype);
        }
        Ok(passes)
    }
}

impl Task for Transform {
    fn stack(&self) -> &Stack {
        &self.stack
    }

    fn cost(&self) -> Cost {
        self.stack.cost("distance", [6e-9, 3e-11], 1 + 3 * self.dtype.size())
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("job: distance\naxes: {}\nspacing: {:?}\ndtype: {}", self.stack.ndim, self.metric, self.dtype))
    }

    fn run(
        &self,
        session: &Session<'_>,
        arrays: Arrays<Input<'_>>,
        mut results: Results<'_, '_>,
    ) -> Result<Option<Table>> {
        if self.stack.voxels() == 0 {
            return Ok(None);
        }
        let passes = self.next_passes(session, 0, arrays.input.dtype());
        match &mut results {
            Results::Sinks([sink]) if passes.end < self.stack.ndim => {
                if let Some(view) = sink.as_view_mut() {
                    let store = &Store::within(view)?;
                    let last = self.early_stages(session, passes, arrays.input, store)?;
                    self.stage(
                        session,
                        last,
                        Input::Host(store),
                        &mut Results::Sinks(&mut [&mut { store } as &mut dyn Sink]),
                    )?;
                } else {
                    let store = Store::new(self.dtype, &self.stack.shape, 0)?;
                    let last = self.early_stages(session, passes, arrays.input, &store)?;
                    self.stage(session, last, Input::Host(&store), &mut results)?;
                }
            }
            _ => {
                self.stage(session, passes.clone(), arrays.input, &mut results)?;
                if let Results::InPlace(rooms) = &mut results {
                    self.pass(session, passes.end..self.stack.ndim, None, &mut rooms[0])?;
                }
            }
        }
        Ok(None)
    }
}
