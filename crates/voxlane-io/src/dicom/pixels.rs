//! Turns a frame's bytes into its rescaled values.

use std::fs::File;
use std::io::{Read, Write};

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use voxlane::internal::PerProcess;
use voxlane::{Array, DType, Error, Result};

use super::codecs::Codec;
use super::scan::{Frame, Grid, Scan};
use super::source::Source;
use crate::changes::Watched;
use crate::chunks::Chunks;
use crate::input::At;
use crate::memory::{Buffer, no_memory};
use crate::raw::{Scale, swap_bytes};
use crate::stop::Stop;

/// The frames of a stack.
pub(super) struct Pixels {
    pub dtype: DType,
    /// The file of each scan.
    files: Vec<Watched>,
    scans: Vec<Scan>,
    /// The file and the frame in it, for each slice.
    order: Vec<(usize, usize)>,
    chunk: Vec<usize>,
    /// The last compressed file of many frames that was read, inflated into a temporary file.
    inflated: PerProcess<Option<(usize, File)>>,
}

/// The least and the greatest number of `bits` bits.
fn range(signed: bool, bits: u32) -> [f64; 2] {
    let count = f64::from(bits).exp2();
    if signed { [-count / 2.0, count / 2.0 - 1.0] } else { [0.0, count - 1.0] }
}

/// The stored type if nothing is rescaled, else the narrowest integer type that holds every possible value, else a
/// real one.
fn value_type(scans: &[Scan]) -> DType {
    use DType::{I8, I16, I32, U8, U16, U32};
    let stored = scans[0].grid.dtype;
    let frames = || scans.iter().flat_map(|scan| scan.frames.iter().map(|frame| (scan.grid, frame)));
    let holds = |dtype: &DType| {
        let [least, most] = range(dtype.is_signed_integer(), 8 * dtype.size() as u32);
        frames().all(|(grid, &Frame { slope, intercept, .. })| {
            let ends = range(grid.dtype.is_signed_integer(), grid.bits).map(|number| number * slope + intercept);
            slope.fract() == 0.0 && intercept.fract() == 0.0 && ends.iter().all(|end| (least..=most).contains(end))
        })
    };
    if stored.is_float() {
        return stored;
    }
    [stored, U8, I8, U16, I16, U32, I32].into_iter().find(holds).unwrap_or(Scale::result_type(stored))
}

impl Pixels {
    pub fn new(files: Vec<Watched>, scans: Vec<Scan>, order: Vec<(usize, usize)>, chunk: Vec<usize>) -> Self {
        Self { dtype: value_type(&scans), files, scans, order, chunk, inflated: PerProcess::new() }
    }

    /// The bytes of a frame of the file `file`, as they are stored.
    fn fetch(&self, file: usize, frame: &Frame, stop: &Stop) -> Result<Buffer> {
        let scan = &self.scans[file];
        let mut source = Source::open(&scan.path, scan.deflated, stop)?;
        let mut bytes = Buffer::default();
        if !source.is_packed() || scan.frames.len() == 1 {
            for part in &frame.parts {
                source.skip(part.start.saturating_sub(source.at))?;
                source.check_holds(part.end - part.start)?;
                bytes.try_reserve((part.end - part.start) as usize).map_err(|_| no_memory(&scan.path))?;
                source.append(part.end - part.start, &mut bytes)?;
            }
            return Ok(bytes);
        }
        let no_room = |error| Error::io(std::env::temp_dir(), error);
        let mut inflated = self.inflated.lock();
        let first = source.at;
        let copy = match inflated.take() {
            Some((own, copy)) if own == file => copy,
            _ => {
                let mut copy = tempfile::tempfile().map_err(no_room)?;
                let end = scan.frames.iter().flat_map(|frame| &frame.parts).map(|part| part.end).fold(first, u64::max);
                source.pass(end - first, |piece| copy.write_all(piece).map_err(no_room))?;
                copy
            }
        };
        let (_, copy) = inflated.insert((file, copy));
        for part in &frame.parts {
            bytes.try_reserve((part.end - part.start) as usize).map_err(|_| no_memory(&scan.path))?;
            At::new(copy, part.start - first).take(part.end - part.start).read_to_end(&mut bytes).map_err(no_room)?;
        }
        Ok(bytes)
    }
}

impl Chunks for Pixels {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let (file, number) = self.order[index[0]];
        let Scan { path, grid, codec, big_endian, frames, .. } = &self.scans[file];
        let (frame, size) = (&frames[number], grid.dtype.size());
        let stored = self.fetch(file, frame, stop);
        let mut cells = codec.decode(path, self.files[file].check().and(stored)?, grid)?;
        if (*big_endian && *codec == Codec::Native) != cfg!(target_endian = "big") {
            swap_bytes(&mut cells, size);
        }
        if grid.swapped_pairs {
            swap_bytes(&mut cells, 2);
            cells.truncate(grid.bytes() as usize);
        }
        if grid.planar {
            let planes: Vec<&[u8]> = cells.chunks_exact(cells.len() / grid.samples).collect();
            let pixel = |i: usize| planes.iter().flat_map(move |plane| &plane[i * size..][..size]);
            let mut mixed = Buffer::with_capacity(cells.len()).map_err(|_| no_memory(path))?;
            mixed.extend((0..grid.rows * grid.columns).flat_map(pixel));
            cells = mixed;
        }
        let mut array = Array::zeros(self.dtype, &self.chunk)?;
        let to = array.as_bytes_mut();
        match self.dtype {
            DType::U8 => rescale(grid, frame, &cells, to, |value| value as u8),
            DType::I8 => rescale(grid, frame, &cells, to, |value| value as i8),
            DType::U16 => rescale(grid, frame, &cells, to, |value| value as u16),
            DType::I16 => rescale(grid, frame, &cells, to, |value| value as i16),
            DType::U32 => rescale(grid, frame, &cells, to, |value| value as u32),
            DType::I32 => rescale(grid, frame, &cells, to, |value| value as i32),
            DType::F32 => rescale(grid, frame, &cells, to, |value| value as f32),
            _ => rescale(grid, frame, &cells, to, |value| value),
        }
        Ok(array)
    }
}

/// Fills `to` with the values of `cells`, whose bits outside the stored ones may hold anything.
fn rescale<T: Pod>(grid: &Grid, frame: &Frame, cells: &[u8], to: &mut [u8], narrow: impl Fn(f64) -> T) {
    fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], change: impl Fn(A) -> B) {
        for (from, to) in from.chunks_exact(size_of::<A>()).zip(to.chunks_exact_mut(size_of::<B>())) {
            to.copy_from_slice(bytes_of(&change(pod_read_unaligned(from))));
        }
    }
    let is_plain = (frame.slope, frame.intercept) == (1.0, 0.0);
    let real = |number: f64| narrow(if is_plain { number } else { number * frame.slope + frame.intercept });
    let signed = grid.dtype.is_signed_integer();
    let integer = |cell: u32| {
        let (top, spare) = (cell << (32 - grid.bits - grid.shift), 32 - grid.bits);
        real(if signed { f64::from(top as i32 >> spare) } else { f64::from(top >> spare) })
    };
    match grid.dtype {
        DType::U8 | DType::I8 => map(cells, to, |cell: u8| integer(cell.into())),
        DType::U16 | DType::I16 => map(cells, to, |cell: u16| integer(cell.into())),
        DType::U32 | DType::I32 => map(cells, to, integer),
        DType::F32 => map(cells, to, |cell: f32| real(cell.into())),
        _ => map(cells, to, real),
    }
}
