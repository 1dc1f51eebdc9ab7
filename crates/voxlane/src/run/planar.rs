//! Takes interleaved channels apart, piece by piece in the cache, for kernels whose vectors run along rows.

use super::{Block, Cpu, Stencil, Tiling};
use crate::array::Indices;
use crate::array::key::Key;
use crate::cpu::{Aligned, Level, vectorized};
use crate::{DType, Layout, Result, View, ViewMut};

/// The bytes of a piece's input and outputs, if its halo allows.
const PIECE: usize = 1 << 20;

/// Whether the last axis is a few channels, and pixels follow each other.
fn is_interleaved(layout: &Layout) -> bool {
    let size = layout.dtype.size() as isize;
    let is_dense = |channels: usize| layout.strides.ends_with(&[channels as isize * size, size]);
    matches!(layout.shape[..], [.., (64..), channels @ 2..=4] if is_dense(channels))
}

impl Block<View<'_>> {
    /// The number of channels, if the input and these outputs have them all, interleaved.
    pub fn interleaved(&self, outputs: &[ViewMut<'_>]) -> Option<usize> {
        let channels = self.input.shape().last().copied();
        let has_them = |layout: &Layout| is_interleaved(layout) && layout.shape.last() == channels.as_ref();
        channels.filter(|_| has_them(&self.input.layout) && outputs.iter().all(|own| has_them(&own.layout)))
    }
}

/// An array of `shape` whose last axis is the slowest in memory.
fn planar(dtype: DType, shape: &[usize]) -> Result<Layout> {
    let (&channels, pixels) = shape.split_last().expect("there are channels");
    let mut strides = Layout::c_order(dtype, &[&[channels], pixels].concat())?.strides;
    strides.rotate_left(1);
    Layout::strided(dtype, shape, &strides)
}

/// Computes a block, in planar pieces if its channels are interleaved.
pub(super) fn compute(
    job: &dyn Stencil,
    block: &Block<View<'_>>,
    outputs: &mut [ViewMut<'_>],
    cpu: &Cpu<'_>,
) -> Result<()> {
    let halo = job.halo();
    let is_split = block.interleaved(outputs).is_some() && !job.wraps() && halo.last() == Some(&0);
    if !is_split || job.takes_interleaved(block.mask.is_some()) {
        return job.on_cpu(block, outputs, cpu);
    }
    let shape = outputs[0].shape().to_vec();
    let types = Vec::from_iter([block.input.dtype()].into_iter().chain(outputs.iter().map(ViewMut::dtype)));
    let haloed = |tile: &[usize]| -> usize { tile.iter().zip(halo).map(|(len, halo)| len + 2 * halo).product() };
    let bytes = |tile: &[usize]| haloed(tile) * types.iter().map(|dtype| dtype.size()).sum::<usize>();
    let mut whole_pixels = vec![1; shape.len()];
    whole_pixels[shape.len() - 1] = shape[shape.len() - 1];
    let most = PIECE.min(bytes(&shape).div_ceil(cpu.threads).max(PIECE / 8));
    let suits = |tile: &[usize]| bytes(tile) <= most || 4 * haloed(tile) > 5 * tile.iter().product::<usize>();
    let tiling = Tiling::of_chunks(&shape, &whole_pixels, halo, suits);
    let Some(tiling) = tiling.filter(|tiling| 4 * cpu.threads * bytes(&tiling.tile) <= cpu.scratch) else {
        return job.on_cpu(block, outputs, cpu);
    };
    let workers = cpu.threads.min(tiling.len());
    let share = |bytes: usize| bytes / 4 * 3 / workers;
    let own = Cpu {
        threads: cpu.threads / workers,
        scratch: share(cpu.scratch),
        most_scratch: share(cpu.most_scratch),
        ..*cpu
    };
    let buffers =
        || Vec::from_iter(types.iter().map(|dtype| Aligned::<u8>::zeros(haloed(&tiling.tile) * dtype.size())));
    let outputs = &*outputs;
    cpu.monitor.share(workers, tiling.len(), buffers, |buffers, number| {
        let (at, shape) = tiling.get(number);
        let each = |value: &dyn Fn(usize) -> usize| Vec::from_iter((0..shape.len()).map(value));
        let first = each(&|i| (block.start[i] + at[i]).saturating_sub(halo[i]));
        let sides = each(&|i| block.input.shape()[i].min(block.start[i] + at[i] + shape[i] + halo[i]) - first[i]);
        let (input, results) = buffers.split_first_mut().expect("there is an input");
        let (pixels, layout) = (block.input.slice(&first, &sides), planar(types[0], &sides)?);
        // SAFETY: the view is interleaved and only read, and the buffer has room for the largest piece.
        unsafe { shuffle::<true>(cpu.level, pixels.ptr.cast_mut(), &pixels.layout, input) };
        let piece = Block {
            input: View::from_bytes(input, layout)?,
            mask: block.mask.as_ref().map(|mask| mask.slice(&first, &sides)),
            start: each(&|i| block.start[i] + at[i] - first[i]),
            origin: each(&|i| block.origin[i] + at[i]),
        };
        let views = results
            .iter_mut()
            .zip(&types[1..])
            .map(|(bytes, &dtype)| ViewMut::from_bytes(bytes, planar(dtype, &shape)?));
        job.on_cpu(&piece, &mut views.collect::<Result<Vec<_>>>()?, &own)?;
        for (output, planes) in outputs.iter().zip(results) {
            let (offset, layout) = output.layout.sliced(&at, &shape);
            // SAFETY: the outputs are interleaved and borrowed exclusively, and no other piece has these elements.
            unsafe { shuffle::<false>(cpu.level, output.ptr.wrapping_offset(offset), &layout, planes) };
        }
        Ok(())
    })
}

/// Copies interleaved `pixels` to `planes`, or unless `SPLITS` back.
///
/// # Safety
/// `layout` must describe elements at `pixels` that are dense along its last two axes, and writable unless `SPLITS`.
unsafe fn shuffle<const SPLITS: bool>(level: Level, pixels: *mut u8, layout: &Layout, planes: &mut [u8]) {
    let [ref outer @ .., width, channels] = layout.shape[..] else { unreachable!("there are pixels and channels") };
    let rows = Indices(outer.into());
    let (size, mut starts) = (layout.dtype.size(), vec![pixels]);
    for (&len, &stride) in outer.iter().zip(&layout.strides) {
        starts =
            starts.iter().flat_map(|start| (0..len as isize).map(move |i| start.wrapping_offset(i * stride))).collect();
    }
    let planes = &mut planes[..rows.len() * width * channels * size];
    macro_rules! by_channels {
        ($key:ty) => {
            match channels {
                2 => shuffle_rows::<$key, 2, SPLITS>,
                3 => shuffle_rows::<$key, 3, SPLITS>,
                _ => shuffle_rows::<$key, 4, SPLITS>,
            }
        };
    }
    let shuffle_rows = match size {
        1 => by_channels!(u8),
        2 => by_channels!(u16),
        4 => by_channels!(u32),
        _ => by_channels!(u64),
    };
    // SAFETY: the caller vouches for each row.
    unsafe { shuffle_rows(level, &starts, width, planes) }
}

/// # Safety
/// Each of `starts` must have `width` pixels of `N` channels, which are writable unless `SPLITS`.
unsafe fn shuffle_rows<K: Key, const N: usize, const SPLITS: bool>(
    level: Level,
    starts: &[*mut u8],
    width: usize,
    planes: &mut [u8],
) {
    let mut planes =
        bytemuck::cast_slice_mut::<u8, K>(planes).chunks_mut(starts.len() * width).map(|plane| plane.chunks_mut(width));
    let mut planes: [_; N] = std::array::from_fn(|_| planes.next().expect("there is a plane for each channel"));
    vectorized!(level, {
        for start in starts {
            let mut rows = planes.each_mut().map(|plane| plane.next().expect("a plane has every row")).into_iter();
            let [a, b, c, d] = [(); 4].map(|()| rows.next().unwrap_or_default());
            // SAFETY: the caller vouches for the row.
            unsafe { shuffle_row::<K, N, SPLITS>(start.cast(), a, b, c, d) };
        }
    });
}

/// As arguments of their own the rows are known to lie apart, which lets the loop become vector code.
///
/// # Safety
/// There must be as many `pixels` as `a` is long, which are writable unless `SPLITS`.
#[inline(always)]
unsafe fn shuffle_row<K: Key, const N: usize, const SPLITS: bool>(
    pixels: *mut K,
    a: &mut [K],
    b: &mut [K],
    c: &mut [K],
    d: &mut [K],
) {
    let width = a.len();
    assert!(b.len() == width && (N < 3 || c.len() == width) && (N < 4 || d.len() == width), "the rows are alike");
    for x in 0..width {
        let exchange = |channel: usize, own: &mut K| {
            // SAFETY: the caller vouches for the pixel.
            unsafe {
                let sample = pixels.add(x * N + channel);
                if SPLITS { *own = sample.read_unaligned() } else { sample.write_unaligned(*own) }
            }
        };
        exchange(0, &mut a[x]);
        exchange(1, &mut b[x]);
        if N > 2 {
            exchange(2, &mut c[x]);
        }
        if N > 3 {
            exchange(3, &mut d[x]);
        }
    }
}
