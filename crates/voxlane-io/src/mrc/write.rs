//! Writes MRC2014, whose header holds statistics of the voxels and therefore comes last.

use std::io::Write;

use bytemuck::{Pod, pod_read_unaligned};
use half::f16;
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{DType, Error, Result, View};

use super::header::{ANGLES, CELL, DEVIATION, Header, LEN, MODE, MODES, ORIGIN, RANGE, SAMPLES, SIZE, SPACE_GROUP};
use super::notes::{Notes, Stack};
use super::{UNIT, cell_edges};
use crate::format::{Target, has_ending};
use crate::input::At;
use crate::meta::{columns_of, convert_length, dot, norm};
use crate::raw::RawSink;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;
use crate::{Meta, arrange};

/// The most elements that are summarised at a time.
const SLAB: usize = 1 << 22;
/// And those of them that a thread takes.
const PIECE: usize = 1 << 13;

pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    match target.dtype {
        DType::Bool => DType::I8,
        DType::U8 => DType::U16,
        dtype @ (DType::I8 | DType::I16 | DType::U16 | DType::F16) => dtype,
        _ => DType::F32,
    }
}

/// MRC holds an image or a volume, or a stack of either along one other axis.
pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let axes = &target.meta.axes;
    let others = axes.chars().zip(target.shape).filter(|(letter, _)| !"zyx".contains(*letter));
    let stack = others.max_by_key(|(_, len)| **len).map(|(letter, _)| letter);
    let letters: String = stack.into_iter().chain(axes.contains('z').then_some('z')).chain(['y', 'x']).collect();
    arrange::create(target, &letters, |target| {
        let (header, staged) = (header_for(target)?, StagedFile::create(target.path, target.options)?);
        let sink = RawSink::new(target.dtype, target.shape, LEN as u64);
        Ok(Box::new(MrcWriter { staged, header, sink, summary: Summary::EMPTY }))
    })
}

fn header_for(target: &Target<'_>) -> Result<Header> {
    let Target { path, dtype, shape, meta, .. } = *target;
    let (outer, image) = shape.split_at(shape.len() - 2);
    let size = [image[1], image[0], outer.iter().product()].map(|len| i32::try_from(len).ok().filter(|&len| len > 0));
    let (Some(&(mode, _)), [Some(nx), Some(ny), Some(nz)]) = (MODES.iter().find(|mode| mode.1 == dtype), size) else {
        let rule = "MRC has 1 to 2147483647 columns, rows and sections";
        return Err(Error::argument("path", format!("{path:?} cannot hold {shape:?} of {dtype}: {rule}; write .npy")));
    };
    let (group, depth) = match outer {
        [_, depth] => (401, *depth as i32),
        [_] if meta.axes == "zyx" && !has_ending(path, ".mrcs") => (1, nz),
        _ => (0, 1),
    };
    let mut header = Header::new();
    header.set_integers(SIZE, &[nx, ny, nz]);
    header.set_integers(MODE, &[mode]);
    header.set_integers(SAMPLES, &[nx, ny, depth]);
    header.set_integers(SPACE_GROUP, &[group]);
    let mut notes = set_cell(&mut header, meta, [nx, ny, depth]);
    let letter = meta.letter(0);
    if !meta.is_spatial(0) && (letter != 'q' || meta.spacing[0] != 1.0) {
        let time_unit = meta.time_unit.clone().filter(|_| letter == 't');
        notes.stack = Some(Stack { letter, step: meta.spacing[0], time_unit });
    }
    notes.write(&mut header);
    Ok(header)
}

/// Sets the cell of so many `samples` along x, y and z and the origin, and gives what they cannot hold.
fn set_cell(header: &mut Header, meta: &Meta, samples: [i32; 3]) -> Notes {
    let mut notes = Notes::default();
    let unit = meta.unit.as_deref().unwrap_or_default();
    let length = |length: f64| convert_length(length, unit, UNIT).unwrap_or(length);
    let mut steps = ['x', 'y', 'z'].map(|letter| meta.step(letter));
    header.set_reals(ANGLES, &[90.0; 3]);
    if let Some([x, y, z, origin]) = meta.affine.map(columns_of) {
        let angles = [(y, z), (x, z), (x, y)].map(|(a, b)| (dot(a, b) / (norm(a) * norm(b))).acos().to_degrees());
        let angles = angles.map(|angle| if (angle - 90.0).abs() > 1e-3 { angle } else { 90.0 });
        header.set_reals(ANGLES, &angles);
        header.set_reals(ORIGIN, &origin.map(length));
        if [x, y, z].iter().all(|&step| norm(step).is_normal()) {
            steps = [x, y, z].map(norm);
            let directions = [x, y, z].map(|step| step.map(|value| value / norm(step)));
            let edges = cell_edges(angles);
            let is_cell = directions.as_flattened().iter().zip(edges.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-7);
            notes.directions = (!is_cell).then_some(directions);
        }
    }
    // A cell of zeros says that the spacing is unknown.
    if meta.has_geometry() {
        header.set_reals(CELL, &[0, 1, 2].map(|i| length(steps[i]) * f64::from(samples[i])));
        notes.unit = convert_length(1.0, unit, UNIT).is_none().then(|| unit.into());
    }
    notes
}

/// The statistics of the voxels so far.
struct Summary {
    count: f64,
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Summary {
    const EMPTY: Self = Self { count: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY, mean: 0.0, squares: 0.0 };

    fn add<T: Pod + Into<f32>>(&mut self, bytes: &[u8]) {
        let pieces = bytes.par_chunks(PIECE * size_of::<T>()).map(Self::of::<T>);
        in_pool(|| pieces.collect::<Vec<_>>()).iter().for_each(|piece| self.join(piece));
    }

    /// Those of a piece, in one pass about its first value, in lanes that become vectors.
    fn of<T: Pod + Into<f32>>(bytes: &[u8]) -> Self {
        const LANES: usize = 8;
        let value = |element: &[u8]| -> f32 { pod_read_unaligned::<T>(element).into() };
        let first = value(&bytes[..size_of::<T>()]);
        let mut values = Vec::from_iter(bytes.chunks_exact(size_of::<T>()).map(value));
        let count = values.len() as f64;
        values.resize(values.len().next_multiple_of(LANES), first);
        let (mut lows, mut highs) = ([first; LANES], [first; LANES]);
        let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for group in values.as_chunks::<LANES>().0 {
            for (lane, &value) in group.iter().enumerate() {
                lows[lane] = if value < lows[lane] { value } else { lows[lane] };
                highs[lane] = if value > highs[lane] { value } else { highs[lane] };
                let distance = f64::from(value) - f64::from(first);
                sums[lane] += distance;
                squares[lane] += distance * distance;
            }
        }
        let shift = sums.iter().sum::<f64>() / count;
        Self {
            count,
            min: lows.into_iter().fold(first, f32::min).into(),
            max: highs.into_iter().fold(first, f32::max).into(),
            mean: f64::from(first) + shift,
            squares: (squares.iter().sum::<f64>() - shift * shift * count).abs(),
        }
    }

    fn join(&mut self, other: &Self) {
        let (shift, share) = (other.mean - self.mean, other.count / (self.count + other.count));
        *self = Self {
            count: self.count + other.count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            mean: self.mean + shift * share,
            squares: self.squares + other.squares + shift * shift * self.count * share,
        };
    }
}

struct MrcWriter {
    staged: StagedFile,
    header: Header,
    sink: RawSink,
    summary: Summary,
}

impl Encoder for MrcWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        for slab in slabs(from.shape(), SLAB) {
            let part = from.slice(&slab.start, &slab.shape);
            let copy = part.as_bytes().is_none().then(|| part.to_array()).transpose()?;
            let dense = copy.as_ref().map_or(part, |copy| copy.view());
            let bytes = dense.as_bytes().expect("the view is dense");
            match from.dtype() {
                _ if bytes.is_empty() => continue,
                DType::I8 => self.summary.add::<i8>(bytes),
                DType::I16 => self.summary.add::<i16>(bytes),
                DType::U16 => self.summary.add::<u16>(bytes),
                DType::F16 => self.summary.add::<f16>(bytes),
                _ => self.summary.add::<f32>(bytes),
            }
            self.sink.write(self.staged.file(), self.staged.path(), &slab.start_from(start), &dense, stop)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _stop: &Stop) -> Result<Vec<StagedFile>> {
        let Self { staged, mut header, summary: Summary { count, min, max, mean, squares }, .. } = *self;
        // Statistics that contradict each other are MRC's way to say that there are none.
        let (range, deviation) =
            if squares.is_finite() { ([min, max, mean], (squares / count).sqrt()) } else { ([0.0, -1.0, -2.0], -1.0) };
        header.set_reals(RANGE, &range);
        header.set_reals(DEVIATION, &[deviation]);
        At::new(staged.file(), 0).write_all(&header.bytes).map_err(|error| Error::io(staged.path(), error))?;
        Ok(vec![staged])
    }
}
