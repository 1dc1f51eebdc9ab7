//! The chunks of an array that is written.

use crate::tiles::tiles;

/// A chunk has at most 2 to this power of elements: 1 MiB of `f32`.
const DOUBLINGS: usize = 18;

#[derive(Clone)]
pub(super) struct Grid {
    pub shape: Vec<usize>,
    pub chunk: Vec<usize>,
    counts: Vec<usize>,
}

/// What a box and a chunk have in common.
pub(super) struct Overlap {
    /// The chunk's place in the grid, in C order.
    pub number: usize,
    pub in_chunk: Vec<usize>,
    pub in_box: Vec<usize>,
    pub shape: Vec<usize>,
    /// How many elements of the chunk lie inside the array.
    pub whole: usize,
}

impl Grid {
    /// Chunks as near to cubes in space as powers of two allow. Other axes get what space cannot use.
    pub fn new(shape: &[usize], axes: &str) -> Self {
        let (mut chunk, mut left) = (vec![1; shape.len()], DOUBLINGS);
        for letters in ["xyz", "ctq"] {
            let turns = letters.chars().flat_map(|letter| axes.rmatch_indices(letter).map(|(axis, _)| axis));
            for axis in Vec::from_iter(turns).repeat(DOUBLINGS) {
                if left > 0 && chunk[axis] < shape[axis] {
                    chunk[axis] *= 2;
                    left -= 1;
                }
            }
        }
        Self::of(shape.to_vec(), chunk)
    }

    fn of(shape: Vec<usize>, chunk: Vec<usize>) -> Self {
        let counts = shape.iter().zip(&chunk).map(|(len, side)| len.div_ceil(*side)).collect();
        Self { shape, chunk, counts }
    }

    /// That of an array which is shorter by these factors of 1 or 2. Each of this one's chunks shrinks into one of its.
    pub fn shrunk(&self, factors: &[usize]) -> Self {
        let shape = Vec::from_iter(self.shape.iter().zip(factors).map(|(len, factor)| len.div_ceil(*factor)));
        let chunk = shape.iter().zip(&self.chunk).map(|(len, &side)| side.min(len.next_power_of_two())).collect();
        Self::of(shape, chunk)
    }

    /// The start and the shape of what a chunk has inside the array.
    pub fn place(&self, mut number: usize) -> (Vec<usize>, Vec<usize>) {
        let (mut start, mut shape) = (self.chunk.clone(), self.chunk.clone());
        for (axis, count) in self.counts.iter().enumerate().rev() {
            start[axis] *= number % count;
            shape[axis] = shape[axis].min(self.shape[axis] - start[axis]);
            number /= count;
        }
        (start, shape)
    }

    /// The number of the chunk that holds an index.
    pub fn holding(&self, index: impl Iterator<Item = usize>) -> usize {
        index.enumerate().fold(0, |number, (axis, own)| number * self.counts[axis] + own / self.chunk[axis])
    }

    /// How many chunks there are.
    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    /// The name of a chunk's file.
    pub fn key(&self, mut number: usize) -> String {
        let mut key = String::new();
        for count in self.counts.iter().rev() {
            key = format!("/{}{key}", number % count);
            number /= count;
        }
        format!("c{key}")
    }

    /// The parts into which the chunks cut a box.
    pub fn overlaps<'a>(&'a self, start: &'a [usize], shape: &'a [usize]) -> impl Iterator<Item = Overlap> + 'a {
        let (ndim, chunk) = (start.len(), &self.chunk);
        let along = move |i: usize| (start[i] + shape[i]).div_ceil(chunk[i]) - start[i] / chunk[i];
        let count = if shape.contains(&0) { 0 } else { (0..ndim).map(along).product() };
        (0..count).map(move |mut rest: usize| {
            let zeros = || vec![0; ndim];
            let mut part = Overlap { number: 0, in_chunk: zeros(), in_box: zeros(), shape: zeros(), whole: 1 };
            let mut step = 1;
            for i in (0..ndim).rev() {
                let index = start[i] / chunk[i] + rest % along(i);
                let corner = index * chunk[i];
                let first = corner.max(start[i]);
                (part.in_chunk[i], part.in_box[i]) = (first - corner, first - start[i]);
                part.shape[i] = (corner + chunk[i]).min(start[i] + shape[i]) - first;
                part.whole *= chunk[i].min(self.shape[i] - corner);
                part.number += index * step;
                (rest, step) = (rest / along(i), step * self.counts[i]);
            }
            part
        })
    }

    /// The place in its chunk, in C order, at which each row of `part` starts.
    pub fn rows(&self, part: &Overlap) -> Vec<usize> {
        let outer = &part.shape[..part.shape.len().saturating_sub(1)];
        let place = |row: &[usize]| {
            let along = |i: usize| part.in_chunk[i] + row.get(i).unwrap_or(&0);
            self.chunk.iter().enumerate().fold(0, |place, (i, side)| place * side + along(i))
        };
        tiles(outer, vec![1; outer.len()]).map(|row| place(&row.start)).collect()
    }
}
