//! The features of many patches on a GPU. A block takes one patch after another, and counts in a table of its own.

use super::{MOST_LEVELS, Matrix, PatchLayout, Request, Spec};
use crate::Result;
use crate::array::key::Coding;
use crate::cuda::{Buffer, Config, Kernel, Mirrored, Program, Stream, mirrored};
use crate::{DType, Scalar};

/// The bits of a result of a patch in which no voxel takes part.
pub(crate) const EMPTY: u64 = u64::MAX;
pub(crate) const SCALE_HEADER: (&str, &str) = ("scale.cuh", include_str!("scale.cuh"));
/// The most bytes of a block's tables in shared memory.
const ON_CHIP: usize = 44 << 10;
/// The counts whose term of an entropy is looked up.
const TERMS: usize = 512;

mirrored! {
    /// A region's patch among all levels.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(crate) struct Placed {
        pub layout: PatchLayout,
        /// Its place in a row of the results.
        pub slot: u32,
        /// The place of its first voxel.
        pub first: u64,
    }
}

mirrored! {
    /// `texture.cuh` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Patches {
        pub levels: u64,
        pub count: u64,
        pub regions: u64,
        pub windows: u64,
        pub voxels: u64,
        pub results: u64,
        pub stride: usize,
        pub layout: PatchLayout,
        pub shape: [u32; 3],
        pub padded: [u32; 3],
    }
}

mirrored! {
    struct TextureLaunch {
        patches: Patches,
        terms: u64,
        scratch: u64,
        offsets: [usize; 7],
        slots: u32,
        distance: u32,
    }
}

/// What no patch of a launch exceeds.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// Its places with the margins, and without.
    pub len: usize,
    pub span: usize,
    /// The voxels that take part, and the levels from the least to the greatest.
    pub voxels: usize,
    pub levels: usize,
}

impl Bounds {
    pub fn of(layout: &PatchLayout, voxels: usize) -> Self {
        Self { len: layout.len(), span: layout.span(), voxels, levels: MOST_LEVELS }
    }
}

/// The kernel for one matrix.
pub(crate) struct Design {
    pub program: Program,
    /// Where each array of `Scratch` starts among a block's bytes, and their end.
    offsets: [usize; 7],
    slots: usize,
    distance: usize,
}

impl Design {
    /// For windows, or else for regions. The threads depend on the power of two of the span alone, as their number decides
    /// the order of the sums.
    pub fn new(spec: &Spec, request: &Request, bounds: Bounds, are_windows: bool) -> Self {
        let Request { matrix, wanted, needs } = *request;
        let merges = spec.merges && matches!(matrix, Matrix::Glcm | Matrix::Glrlm);
        let (entries, levels) = (bounds.voxels * if merges { 13 } else { 1 }, bounds.levels);
        let is_counted = needs.cells || needs.levels || needs.sizes || needs.sums;
        let cells = match matrix {
            Matrix::Ngtdm | Matrix::Histogram => levels,
            _ if !is_counted => 0,
            Matrix::Glcm => levels * levels,
            Matrix::Ngldm => levels * (2 * spec.distance + 1).pow(3),
            // The sizes of one level that differ add up to at most its voxels.
            Matrix::Glrlm | Matrix::Glszm => levels + (2 * entries * levels).isqrt(),
        };
        let slots = (3 * cells.min(entries) / 2).next_power_of_two().max(32);
        let (has_sizes, is_tones) =
            (matches!(matrix, Matrix::Glrlm | Matrix::Glszm | Matrix::Ngldm), matrix == Matrix::Ngtdm);
        let is_wide = bounds.span.next_power_of_two() > 1 << 16;
        let bytes = [
            usize::from(are_windows) * 2 * bounds.len,
            usize::from(has_sizes) * 4 * bounds.span,
            usize::from(matrix == Matrix::Glszm) * 4 * bounds.span,
            slots * if is_wide { 8 } else { 4 },
            slots * if is_wide { 8 } else { 4 },
            usize::from(is_tones) * (8 * slots + 28 * cells.min(entries)),
        ];
        let mut offsets = [0; 7];
        (0..6).for_each(|i| offsets[i + 1] = offsets[i] + bytes[i].next_multiple_of(16));
        let threads = match bounds.span.next_power_of_two() {
            ..=512 => 32,
            513..=4096 => 128,
            _ => 512,
        };
        // Regions of all sizes share few kernels.
        let room = if are_windows { offsets[6] } else { ON_CHIP.min(320 * threads) };
        let shared = if offsets[6] <= room.min(ON_CHIP) { room } else { 0 };
        let mut config = Config::for_input(DType::U16);
        config.set("MATRIX", matrix as u8).set("WANTED", wanted).set("THREADS", threads).set("SHARED", shared);
        config.flag("NEEDS_CELLS", needs.cells).flag("NEEDS_LEVELS", needs.levels).flag("NEEDS_SIZES", needs.sizes);
        config.flag("NEEDS_SUMS", needs.sums).flag("NEEDS_CLUSTERS", needs.clusters).flag("MERGES", merges);
        config
            .set("WINDOW_VOXELS", if are_windows { bounds.voxels } else { 0 })
            .flag("IS_WIDE", is_wide)
            .set("TERMS", TERMS);
        let file = match matrix {
            Matrix::Glcm => ("pairs.cu", include_str!("pairs.cu")),
            Matrix::Ngtdm => ("tones.cu", include_str!("tones.cu")),
            _ => ("sizes.cu", include_str!("sizes.cu")),
        };
        let files = vec![
            file,
            ("texture.cuh", include_str!("texture.cuh")),
            ("table.cuh", include_str!("table.cuh")),
            SCALE_HEADER,
        ];
        let mirrors = &[TextureLaunch::MIRROR, Placed::MIRROR];
        let program = Program { files, config, mirrors, threads, shared, user: Vec::new() };
        Self { program, offsets, slots, distance: spec.distance }
    }

    /// The bytes of global memory that a block takes.
    pub fn bytes(&self) -> usize {
        if self.program.shared > 0 { 0 } else { self.offsets[6] }
    }

    /// Queues the work on at most so many patches, with as many blocks as have `room`, and at least one.
    ///
    /// # Safety
    /// `patches` must describe memory that stays valid until the stream has run, with a row of results for each feature, and
    /// no patch may exceed the bounds.
    pub unsafe fn launch(&self, stream: &Stream, patches: Patches, most: usize, room: usize) -> Result<()> {
        let kernel = Kernel::get(stream.gpu(), &self.program)?;
        let blocks = most.min(kernel.resident_blocks).min(room / self.bytes().max(1)).max(1);
        let terms: [f64; TERMS] = std::array::from_fn(|count| count as f64 * (count.max(1) as f64).log2());
        let (terms, scratch) = (Buffer::filled(stream, &terms)?, Buffer::pooled(stream, blocks * self.bytes())?);
        let (offsets, slots, distance) = (self.offsets, self.slots as u32, self.distance as u32);
        let parameter =
            TextureLaunch { patches, terms: terms.address, scratch: scratch.address, offsets, slots, distance };
        // SAFETY: the caller vouches for the patches, each block has its scratch memory, and both buffers are freed in the
        // stream's order.
        unsafe { kernel.launch(stream, blocks, &parameter) }
    }
}

/// The least and the greatest value, from the complement of the least key and the greatest.
pub(crate) fn range_of(dtype: DType, [not_least, most]: [u64; 2]) -> [f64; 2] {
    let dtype = dtype.widened();
    let value = |key: u64| match dtype {
        DType::F32 => Coding::new(dtype).float(key as u32),
        DType::F64 => Coding::new(dtype).float(key),
        _ => Scalar::from_bits(dtype, key ^ u64::from(dtype.is_signed_integer()) << (8 * dtype.size() - 1)).to_f64(),
    };
    if !not_least > most { [f64::INFINITY, f64::NEG_INFINITY] } else { [value(!not_least), value(most)] }
}
