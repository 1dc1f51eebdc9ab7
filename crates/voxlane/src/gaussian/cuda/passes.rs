//! A filter as a chain of kernels. The first reads the input with its border, and does what fits a tile. Each further
//! axis is a pass of its own over an intermediate result, which includes that axis' halo.

use crate::cuda::{Buffer, Config, Kernel, Mirrored, Program, Stream, mirrored, type_name};
use crate::gaussian::headroom;
use crate::gaussian::plan::Channel;
use crate::gaussian::taps::{Filter, Taps};
use crate::{Border, DType, Result};

const THREADS: usize = 256;
const LINE_THREADS: usize = 128;
/// The columns of a tile.
const COLUMNS: usize = 128;
/// The longest half of a kernel whose weights are in the parameter.
const UNROLLED: usize = 32;
/// The longest that a tile has room for along x, if it does nothing else.
const WIDEST: usize = 256;

mirrored! {
    /// An array along the batch, z, y and x. Strides count bytes.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Array {
        pub address: u64,
        pub strides: [isize; 4],
    }
}

impl Array {
    pub fn dense(address: u64, [_, depth, height, width]: [usize; 4], size: usize) -> Self {
        Self { address, strides: [depth * height * width, height * width, width, 1].map(|step| (step * size) as isize) }
    }
}

mirrored! {
    #[derive(Clone, Copy)]
    pub(super) struct Weights {
        /// Holds a short kernel, in either real type.
        room: [u64; UNROLLED + 1],
        many: u64,
    }
}

impl Default for Weights {
    fn default() -> Self {
        Self { room: [0; UNROLLED + 1], many: 0 }
    }
}

impl Weights {
    /// `kept` gets the table of a long kernel.
    pub fn new(stream: &Stream, taps: &Taps, real: DType, kept: &mut Vec<Buffer>) -> Result<Self> {
        let (single, double, mut weights) =
            (taps.rounded::<f32>().weights, taps.rounded::<f64>().weights, Self::default());
        let bytes: &[u8] =
            if real == DType::F32 { bytemuck::cast_slice(&single) } else { bytemuck::cast_slice(&double) };
        if taps.radius() <= UNROLLED {
            bytemuck::bytes_of_mut(&mut weights.room)[..bytes.len()].copy_from_slice(bytes);
        } else {
            kept.push(Buffer::filled(stream, bytes)?);
            weights.many = kept[kept.len() - 1].address;
        }
        Ok(weights)
    }
}

mirrored! {
    /// `pass.cuh` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Pass {
        pub from: Array,
        pub mask: Array,
        pub to: Array,
        pub whole: [usize; 4],
        pub start: [isize; 4],
        pub shape: [u32; 4],
        pub(super) blocks: [u32; 4],
        pub(super) outside: f64,
        pub(super) unit: f64,
        pub(super) fill: u64,
        pub(super) has_nan: u64,
        pub(super) weights: [Weights; 2],
    }
}

impl Pass {
    /// From one image of `f32` to another, each given by its address and pitch.
    pub fn between(images: [(u64, usize); 2], [height, width]: [usize; 2]) -> Self {
        let [from, to] = images.map(|(address, pitch)| Array { address, strides: [0, 0, 4 * pitch as isize, 4] });
        Self { from, to, whole: [1, 1, height, width], shape: [1, 1, height as u32, width as u32], ..Self::default() }
    }
}

/// What kernels are specialised to, besides the filter.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub input: DType,
    pub mask: Option<DType>,
    pub real: DType,
    pub output: DType,
    pub border: Border,
    pub channel: Channel,
    pub omits: bool,
    /// Whether the input is [shrunk](headroom).
    pub is_shrunk: bool,
    /// Whether the array has so few rows that tiles are better cut from one.
    pub is_thin: bool,
    /// Whether it fills the GPU with tall tiles, which have less halo.
    pub is_large: bool,
}

impl Kind {
    /// For [`Pass::between`].
    pub fn of_images(border: Border) -> Self {
        let [input, real, output] = [DType::F32; 3];
        Self {
            input,
            mask: None,
            real,
            output,
            border,
            channel: Channel::Plain,
            omits: false,
            is_shrunk: false,
            is_thin: false,
            is_large: false,
        }
    }

    fn config(&self, input: DType, is_last: bool) -> Config {
        let (mut config, output) = (Config::for_input(input), if is_last { self.output } else { self.real });
        config.set("SUM_TYPE", type_name(self.real)).set("OUTPUT_TYPE", type_name(output));
        config.flag("OUTPUT_IS_FLOAT", output.is_float()).flag("SHRINKS", self.is_shrunk);
        // The passes over missing voxels leave that to their blend.
        config.flag("RESTORES", self.is_shrunk && is_last && self.channel == Channel::Plain);
        config
    }

    /// With the voxels that a block covers.
    pub(super) fn blend(&self, is_derivative: bool) -> (Program, [usize; 4]) {
        let mut config = self.config(self.real, true);
        config.mask(self.mask).flag("IS_DERIVATIVE", is_derivative);
        (program(("blend.cu", include_str!("blend.cu")), config, LINE_THREADS, 0), [1, 1, 1, LINE_THREADS])
    }
}

fn program(file: (&'static str, &'static str), mut config: Config, threads: usize, shared: usize) -> Program {
    config.set("THREADS", threads);
    Program {
        files: vec![file, ("pass.cuh", include_str!("pass.cuh")), headroom::HEADER],
        config,
        mirrors: &[Pass::MIRROR],
        threads,
        shared,
        user: Vec::new(),
    }
}

/// One kernel of a chain.
pub(crate) struct Design {
    pub program: Program,
    /// The voxels that a block covers.
    covers: [usize; 4],
    /// Along x and y in a tile, or along the one axis.
    taps: Vec<Taps>,
    /// The halo that its result still has.
    halo: [usize; 4],
}

pub(crate) fn design(filter: &Filter, kind: Kind) -> Vec<Design> {
    let [_, ry, rx] = filter.each_ref().map(Taps::radius);
    let (mut left, narrow) = (filter.clone(), 64 / kind.real.size());
    let mut take = |axis: usize, fits: bool| {
        if fits { std::mem::replace(&mut left[axis], Taps::identity()) } else { Taps::identity() }
    };
    let taps = vec![take(2, rx <= WIDEST), take(1, ry == 0 && rx <= WIDEST || ry <= narrow && rx <= 16)];
    let (mut halo, [rx, ry]) =
        ([0, left[0].radius(), left[1].radius(), left[2].radius()], [0, 1].map(|i| taps[i].radius()));
    let lines = Vec::from_iter((0..3).rev().filter(|&axis| left[axis] != Taps::identity()));

    let (margin, folds) = (rx.next_multiple_of(if rx > UNROLLED { 8 } else { 4 }), kind.is_thin && ry == 0);
    let rows = match kind.real {
        _ if rx > UNROLLED => 8,
        DType::F32 if kind.is_large => 64,
        _ => 32,
    };
    let mut config = kind.config(kind.input, lines.is_empty());
    config.pixel(kind.input).mask(kind.mask).set("BORDER", kind.border as u8).set("CHANNEL", kind.channel as u8);
    config.flag("OMITS", kind.omits && kind.channel != Channel::Plain).flag("FOLDS", folds).set("ROWS", rows);
    config
        .set("RX", rx)
        .set("RY", ry)
        .set("LEFT", margin)
        .flag("X_IS_ODD", taps[0].is_odd)
        .flag("Y_IS_ODD", taps[1].is_odd);
    let shared = (rows + 2 * ry) * (COLUMNS + 2 * margin) * kind.real.size();
    let (tile, covers) =
        (("plane.cu", include_str!("plane.cu")), if folds { [1, 1, 1, rows * COLUMNS] } else { [1, 1, rows, COLUMNS] });
    let mut designs = vec![Design { program: program(tile, config, THREADS, shared), covers, taps, halo }];

    for (number, &axis) in lines.iter().enumerate() {
        let (mut config, radius) = (kind.config(kind.real, number + 1 == lines.len()), left[axis].radius());
        let each = if axis == 2 { 4 } else { 16 };
        config.set("AXIS", axis + 1).set("RADIUS", radius).flag("IS_ODD_AXIS", left[axis].is_odd).set("EACH", each);
        let (program, mut covers) =
            (program(("line.cu", include_str!("line.cu")), config, LINE_THREADS, 0), [1, 1, 1, LINE_THREADS]);
        (covers[axis + 1], halo[axis + 1]) = (covers[axis + 1] * each, 0);
        designs.push(Design { program, covers, taps: vec![left[axis].clone()], halo });
    }
    designs
}

/// Queues the blocks of a kernel that each cover so many voxels.
///
/// # Safety
/// The pass must describe valid memory to it.
pub(super) unsafe fn launch(stream: &Stream, kernel: Kernel, covers: [usize; 4], mut pass: Pass) -> Result<()> {
    pass.blocks = std::array::from_fn(|axis| pass.shape[axis].div_ceil(covers[axis] as u32));
    // SAFETY: the caller vouches for the pass.
    unsafe { kernel.launch(stream, pass.blocks.iter().map(|&count| count as usize).product(), &pass) }
}

/// A filter that is ready to run on one stream.
pub(crate) struct Passes<'a> {
    stream: &'a Stream,
    size: usize,
    steps: Vec<(Design, Kernel, [Weights; 2])>,
    _tables: Vec<Buffer>,
}

impl<'a> Passes<'a> {
    pub fn new(stream: &'a Stream, filter: &Filter, kind: Kind) -> Result<Self> {
        let (mut steps, mut tables) = (Vec::new(), Vec::new());
        for design in design(filter, kind) {
            let (kernel, mut weights) = (Kernel::get(stream.gpu(), &design.program)?, [Weights::default(); 2]);
            for (weights, taps) in weights.iter_mut().zip(&design.taps) {
                *weights = Weights::new(stream, taps, kind.real, &mut tables)?;
            }
            steps.push((design, kernel, weights));
        }
        Ok(Self { stream, size: kind.real.size(), steps, _tables: tables })
    }

    /// The bytes of the intermediate results for a result of this shape.
    pub fn scratch(&self, shape: &[usize]) -> usize {
        let voxels = |halo: [usize; 4]| shape.iter().zip(halo).map(|(len, halo)| len + 2 * halo).product::<usize>();
        self.steps.iter().rev().skip(1).map(|(design, ..)| voxels(design.halo) * self.size).sum()
    }

    /// Queues the filter.
    ///
    /// # Safety
    /// `whole` must describe a valid input, mask and result of the kind's types, with a start that is in the input.
    pub unsafe fn run(&self, whole: Pass) -> Result<()> {
        let (mut from, mut _held) = (whole.from, None);
        for (number, &(Design { covers, halo, .. }, kernel, weights)) in self.steps.iter().enumerate() {
            let shape: [usize; 4] = std::array::from_fn(|axis| whole.shape[axis] as usize + 2 * halo[axis]);
            let start = std::array::from_fn(|axis| whole.start[axis] - halo[axis] as isize);
            let mut pass = Pass { from, start, weights, shape: shape.map(|len| len as u32), ..whole };
            let bytes = shape.iter().product::<usize>() * self.size;
            let result = (number + 1 < self.steps.len()).then(|| Buffer::pooled(self.stream, bytes)).transpose()?;
            if let Some(buffer) = &result {
                (pass.to, pass.has_nan) = (Array::dense(buffer.address, shape, self.size), 0);
            }
            // SAFETY: the caller vouches for the ends of the chain, and each result has the halo that the next reads.
            unsafe { launch(self.stream, kernel, covers, pass) }?;
            (from, _held) = (pass.to, result);
        }
        Ok(())
    }
}
