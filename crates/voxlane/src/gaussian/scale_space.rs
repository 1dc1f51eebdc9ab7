//! Gaussian and difference-of-Gaussian pyramids.

use std::cell::Cell;

use rayon::prelude::*;

use super::Gaussian;
use crate::array::axes::{WindowAxes, spacing};
use crate::cpu::floats::Real;
use crate::cpu::stop::check_stop;
use crate::cpu::threads;
use crate::cuda::{Config, Kernel, Mirrored, Program, mirrored};
use crate::image::with_units;
use crate::run::into_new;
use crate::stat::check_results;
use crate::{Array, Border, DType, Device, Error, GpuStream, GpuView, Layout, Length, NanRule, Options, Result};
use crate::{Sink, Source, View, ViewMut};

const THREADS: usize = 256;
/// By default, no octave but the first has a side that was halved to less than this.
const SHORTEST: usize = 8;

/// A pyramid of an image or a volume. Each octave has `levels + 3` Gaussians, each blurred from the last, and their
/// differences. The next octave starts from every second voxel of the level that has twice the first's sigma.
///
/// ```
/// use voxlane::{ScaleSpace, View};
///
/// let (pixels, job) = (vec![7u8; 40 * 30], ScaleSpace::new());
/// let octaves = job.run(&View::from_slice(&pixels, &[40, 30])?)?;
/// assert_eq!(octaves[1].dog.shape(), [5, 20, 15]);
/// assert_eq!(job.sigma_at(1, 3.0), 6.4);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct ScaleSpace<'a> {
    octaves: Option<usize>,
    levels: usize,
    pub(super) sigma: f64,
    input_sigma: f64,
    /// The axes, spacing, border, rule for NaN and options of every blur.
    pub(super) blur: Gaussian<'a>,
}

/// The levels of one size, along the first axis.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Octave {
    /// The blurred images.
    pub gaussian: Array,
    /// Each of those but the first, less the one before.
    pub dog: Array,
}

impl Default for ScaleSpace<'_> {
    fn default() -> Self {
        Self { octaves: None, levels: 3, sigma: 1.6, input_sigma: 0.5, blur: Gaussian::new(&[1.0]) }
    }
}

/// The checked geometry.
struct Geometry {
    axes: Vec<usize>,
    spacing: Vec<f64>,
    shapes: Vec<Vec<usize>>,
}

impl<'a> ScaleSpace<'a> {
    /// Three levels to an octave from a sigma of 1.6, down to sides of 8 voxels.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of octaves.
    pub fn octaves(self, octaves: usize) -> Self {
        Self { octaves: Some(octaves), ..self }
    }

    /// The steps in which sigma doubles.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels, ..self }
    }

    /// The blur of the first level, in the unit of the spacing.
    pub fn sigma(self, sigma: f64) -> Self {
        Self { sigma, ..self }
    }

    /// As [`Self::sigma`], for one that may have a unit, which needs a [plan](crate::Job) on an image.
    pub fn sigma_of_length(self, sigma: Length) -> Self {
        Self { sigma: sigma.value, blur: Gaussian { lengths: with_units(&[sigma]), ..self.blur }, ..self }
    }

    /// The blur that the input is taken to have, in voxels; by default 0.5.
    pub fn input_sigma(self, input_sigma: f64) -> Self {
        Self { input_sigma, ..self }
    }

    /// As [`Gaussian::axes`].
    pub fn axes(self, axes: &[isize]) -> Self {
        Self { blur: self.blur.axes(axes), ..self }
    }

    /// As [`Gaussian::spacing`].
    pub fn spacing(self, spacing: &[f64]) -> Self {
        Self { blur: self.blur.spacing(spacing), ..self }
    }

    /// As [`Gaussian::border`].
    pub fn border(self, border: Border) -> Self {
        Self { blur: self.blur.border(border), ..self }
    }

    /// As [`Gaussian::nan`].
    pub fn nan(self, nan: NanRule) -> Self {
        Self { blur: self.blur.nan(nan), ..self }
    }

    /// The device, limits and progress reports of each blur.
    pub fn options(self, options: Options<'a>) -> Self {
        Self { blur: self.blur.options(options), ..self }
    }

    /// The blur of a level, in the unit of the input's spacing. An octave's voxels are `2^octave` of the input's apart.
    pub fn sigma_at(&self, octave: usize, level: f64) -> f64 {
        self.sigma * (octave as f64 + level / self.levels as f64).exp2()
    }

    fn geometry(&self, shape: &[usize]) -> Result<Geometry> {
        let refuse = |name, value: f64, range| Err(Error::argument(name, format!("{value} will not do; use {range}")));
        if !(self.sigma.is_finite() && self.sigma > 0.0) {
            return refuse("sigma", self.sigma, "a finite number above 0");
        }
        if !(self.input_sigma.is_finite() && self.input_sigma >= 0.0) {
            return refuse("input_sigma", self.input_sigma, "a finite number from 0 up");
        }
        for (name, count) in [("levels", self.levels), ("octaves", self.octaves.unwrap_or(1))] {
            if !(1..=64).contains(&count) {
                return refuse(name, count as f64, "1 to 64");
            }
        }
        let axes = WindowAxes::new(self.blur.axes.as_deref(), None, shape)?.window;
        let (spacing, mut shapes) = (spacing(self.blur.spacing.as_deref(), &axes, shape.len())?, vec![shape.to_vec()]);
        let mut next = shape.to_vec();
        let shortest = |own: &[usize]| axes.iter().filter(|&&axis| shape[axis] > 1).map(|&axis| own[axis]).min();
        loop {
            axes.iter().for_each(|&axis| next[axis] = next[axis].div_ceil(2));
            if self.octaves.map_or(shortest(&next) < Some(SHORTEST), |count| shapes.len() == count) {
                return Ok(Geometry { axes, spacing, shapes });
            }
            shapes.push(next.clone());
        }
    }

    /// Checks the arguments against an input, and gives the results' type, and their shapes: the Gaussians and the
    /// differences of each octave in turn.
    pub fn results(&self, shape: &[usize], dtype: DType) -> Result<(DType, Vec<Vec<usize>>)> {
        let stacks = |own: &Vec<usize>| [3, 2].map(|more| [&[self.levels + more], &own[..]].concat());
        let shapes = Vec::from_iter(self.geometry(shape)?.shapes.iter().flat_map(stacks));
        Layout::c_order(DType::F64, &shapes[0])?;
        Ok((self.blur.result_type(shape, dtype)?, shapes))
    }

    /// Computes the pyramid into new arrays.
    pub fn run(&self, input: &dyn Source) -> Result<Vec<Octave>> {
        let (dtype, shapes) = self.results(input.shape(), input.dtype())?;
        let outputs = shapes.iter().map(|shape| (dtype, &shape[..]));
        let mut arrays = into_new(outputs, |sinks| self.run_into(input, sinks))?.into_iter();
        Ok(Vec::from_iter(std::iter::from_fn(|| Some(Octave { gaussian: arrays.next()?, dog: arrays.next()? }))))
    }

    /// Computes it into sinks of the shapes and the type that [`Self::results`] lists.
    pub(super) fn run_into(&self, input: &dyn Source, outputs: &mut [&mut dyn Sink]) -> Result<Device> {
        let is_dense =
            |view: &ViewMut<'_>| view.layout.is_standard() && view.ptr.addr().is_multiple_of(view.dtype().size());
        let views = outputs.iter_mut().map(|sink| sink.as_view_mut().filter(is_dense)).collect::<Option<Vec<_>>>();
        let views = views.ok_or_else(|| Error::argument("out", "a pyramid is made in memory; pass new arrays"))?;
        let (dtype, device) = (views[0].dtype(), Cell::new(Device::Cpu));
        let places = Vec::from_iter(views.iter().map(|view| view.ptr as u64));
        self.each_blur(&self.geometry(input.shape())?, dtype, &places, |blur, from, (to, layout)| {
            // SAFETY: both are levels of the arrays, and not the same one.
            let (from, mut to) = unsafe {
                let from = from.map(|(address, layout)| View::from_raw_parts(address as *const u8, layout));
                (from, ViewMut::from_raw_parts(to as *mut u8, layout)?)
            };
            blur.run_into(from.as_ref().map_or(input, |from| from), &mut to).map(|used| device.set(used))
        })?;
        // SAFETY: each view is dense, and lends its bytes to nothing else.
        let bytes =
            |view: &ViewMut<'_>| unsafe { std::slice::from_raw_parts_mut(view.ptr, view.layout.len() * dtype.size()) };
        let mut octaves = Vec::from_iter(views.chunks(2).map(|pair| (bytes(&pair[0]), bytes(&pair[1]))));
        let subtract = if dtype == DType::F32 { subtract::<f32> } else { subtract::<f64> };
        let pool = threads::pool(threads::count(self.blur.options.threads)?)?;
        threads::using(&pool, || octaves.iter_mut().try_for_each(|(gaussian, dog)| subtract(gaussian, dog)))?;
        Ok(device.get())
    }

    /// Queues the job on `stream`, for an input on its GPU and dense outputs as [`Self::results`] lists them.
    pub fn run_on_gpu(&self, stream: &GpuStream, input: &GpuView, outputs: &[GpuView]) -> Result<()> {
        let (dtype, shapes) = self.results(input.shape(), input.dtype())?;
        if outputs.len() != shapes.len() {
            return Err(Error::argument("out", format!("there are {} arrays; give {}", outputs.len(), shapes.len())));
        }
        for (output, shape) in outputs.iter().zip(&shapes) {
            check_results([("an octave", dtype)].into_iter(), shape, [(output.dtype(), output.shape())].into_iter())?;
            output.check_dense()?;
        }
        GpuView::check_apart(outputs, input, None)?;
        let places = Vec::from_iter(outputs.iter().map(|output| output.address));
        let view = |(address, layout)| GpuView { address, layout };
        self.each_blur(&self.geometry(input.shape())?, dtype, &places, |blur, from, to| {
            blur.run_on_gpu(stream, from.map(view).as_ref().unwrap_or(input), None, &view(to))
        })?;
        let stream = stream.open()?;
        let (_current, kernel) = (stream.gpu().enter()?, Kernel::get(stream.gpu(), &difference_program(dtype))?);
        outputs.chunks(2).filter(|pair| !pair[1].layout.is_empty()).try_for_each(|pair| {
            let (len, level) = (pair[1].layout.len(), pair[1].layout.len() / (self.levels + 2));
            let levels = Levels { from: pair[0].address, to: pair[1].address, level, len };
            // SAFETY: both are dense, and the first has one level more.
            unsafe { kernel.launch(&stream, level.div_ceil(THREADS), &levels) }
        })
    }

    /// Calls `work` with each filter, the level that it reads unless that is the input, and the level that it writes.
    /// `places` has the address of each result.
    fn each_blur(
        &self,
        Geometry { axes, spacing, shapes }: &Geometry,
        dtype: DType,
        places: &[u64],
        work: impl Fn(&Gaussian<'a>, Option<(u64, Layout)>, (u64, Layout)) -> Result<()>,
    ) -> Result<()> {
        let level_of = |octave: usize, level: usize| {
            let layout = Layout::c_order(dtype, &shapes[octave])?;
            Ok::<_, Error>((places[2 * octave] + (level * layout.len() * dtype.size()) as u64, layout))
        };
        for (octave, level) in
            (0..shapes.len()).flat_map(|octave| (0..self.levels + 3).map(move |level| (octave, level)))
        {
            // An octave's own spacing and sigmas are both larger by the same factor.
            let had = |level: usize, step: f64| {
                self.sigma_at(0, level as f64).max(self.input_sigma * step / (octave as f64).exp2())
            };
            let sigma = spacing.iter().map(|&step| match (octave, level) {
                (0, 0) => had(0, step).powi(2) - (self.input_sigma * step).powi(2),
                (_, 0) => 0.0,
                _ => had(level, step).powi(2) - had(level - 1, step).powi(2),
            });
            let from = match (octave, level) {
                (0, 0) => None,
                (_, 0) => {
                    let (address, mut layout) = level_of(octave - 1, self.levels)?;
                    axes.iter().for_each(|&axis| layout.strides[axis] *= 2);
                    Some((address, Layout::strided(dtype, &shapes[octave], &layout.strides)?))
                }
                _ => Some(level_of(octave, level - 1)?),
            };
            work(
                &Gaussian { sigma: sigma.map(f64::sqrt).collect(), ..self.blur.clone() },
                from,
                level_of(octave, level)?,
            )?;
        }
        Ok(())
    }
}

fn subtract<R: Real>(gaussian: &[u8], dog: &mut [u8]) -> Result<()> {
    /// The elements of a task, and those between two chances to stop.
    const PIECE: usize = 1 << 16;
    const ROUND: usize = 256 * PIECE;
    let (from, to): (&[R], &mut [R]) = (bytemuck::cast_slice(gaussian), bytemuck::cast_slice_mut(dog));
    let later = &from[from.len() - to.len()..];
    for (round, to) in to.chunks_mut(ROUND).enumerate() {
        check_stop()?;
        let piece = |(piece, to): (usize, &mut [R])| {
            let first = round * ROUND + piece * PIECE;
            for ((to, &after), &before) in to.iter_mut().zip(&later[first..]).zip(&from[first..]) {
                *to = after - before;
            }
        };
        threads::in_pool(|| to.par_chunks_mut(PIECE).enumerate().for_each(piece));
    }
    Ok(())
}

mirrored! {
    /// `difference.cu` mirrors it.
    struct Levels {
        from: u64,
        to: u64,
        /// The elements of one level, and of the result.
        level: usize,
        len: usize,
    }
}

pub(super) fn difference_program(dtype: DType) -> Program {
    let (mut config, files) = (Config::for_input(dtype), vec![("difference.cu", include_str!("cuda/difference.cu"))]);
    config.set("THREADS", THREADS);
    Program { files, config, mirrors: &[Levels::MIRROR], threads: THREADS, shared: 0, user: Vec::new() }
}
