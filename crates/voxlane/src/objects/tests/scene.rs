//! Random stacks, and the ways to run a job on them.

use fastrand::Rng;

use crate::array::Indices;
use crate::testing::{array, pick};
use crate::{
    Array, Arrays, Axis, Call, DType, Job, Options, Outline, Plan, Result, Scalar, Sink, Source, View, ViewMut,
};

/// So many frames of these sides along z, y and x, of which the last `ndim` are axes of the array.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scene {
    pub frames: usize,
    pub sides: [usize; 3],
    pub ndim: usize,
}

impl Scene {
    pub fn random(random: &mut Rng, voxels: usize) -> Self {
        let (ndim, frames) = (pick(random, &[1, 2, 2, 3, 3, 3]), pick(random, &[1, 1, 3]));
        let (mut sides, mut left) = ([1; 3], voxels / frames);
        let mut order = Vec::from_iter(3 - ndim..3);
        random.shuffle(&mut order);
        for (number, &axis) in order.iter().enumerate() {
            let even = (left as f64).powf(1.0 / (ndim - number) as f64) as usize;
            sides[axis] =
                pick(random, &[1, 2, 64, 65, 130, even, even, even, even + 1, even / 2]).clamp(1, left.max(1));
            left /= sides[axis];
        }
        Self { frames, sides, ndim }
    }

    pub fn shape(self) -> Vec<usize> {
        [&[self.frames], &self.sides[3 - self.ndim..]].concat()
    }

    /// Those of a frame.
    pub fn voxels(self) -> usize {
        self.sides.iter().product()
    }

    pub fn place(self, voxel: usize) -> [isize; 3] {
        let at = Indices(self.sides.into()).get(voxel);
        [0, 1, 2].map(|axis| at[axis] as isize)
    }

    /// The voxel at an offset from another, in its frame.
    pub fn moved(self, voxel: usize, offset: [isize; 3]) -> Option<usize> {
        let [_, height, width] = self.sides;
        let at = [voxel % self.voxels() / width / height, voxel / width % height, voxel % width];
        let is_inside = (0..3).all(|axis| at[axis].wrapping_add_signed(offset[axis]) < self.sides[axis]);
        is_inside
            .then(|| voxel.wrapping_add_signed((offset[0] * height as isize + offset[1]) * width as isize + offset[2]))
    }

    /// Whole numbers below `levels`: noise, waves, a checkerboard, a snake, a few points, or one value.
    pub fn values(self, random: &mut Rng, levels: u32) -> Vec<f64> {
        let (kind, share, level) = (random.u8(..10), random.f64(), random.u32(..levels));
        let waves: [[f64; 4]; 3] = std::array::from_fn(|_| std::array::from_fn(|_| (random.f64() - 0.5) * share));
        let value = |voxel: usize| {
            let [z, y, x] = self.place(voxel);
            let wave = |[a, b, c, d]: [f64; 4]| {
                (a * z as f64 + b * y as f64 + c * x as f64 + 9.0 * d * (voxel / self.voxels()) as f64).sin()
            };
            let turn = |along: isize, across: isize, len: usize| {
                along % 2 == 0 || across == if along % 4 == 1 { len as isize - 1 } else { 0 }
            };
            match kind {
                0 | 1 => u32::from(random.f64() < share) * random.u32(1..levels),
                2 => random.u32(..levels),
                3..=5 => (waves.map(wave).iter().sum::<f64>() / 3.0 * f64::from(levels) + 1.0)
                    .clamp(0.0, f64::from(levels - 1)) as u32,
                6 => (z + y + x) as u32 % 2,
                7 => u32::from(if share < 0.5 { turn(y, x, self.sides[2]) } else { turn(x, y, self.sides[1]) }),
                8 => u32::from(random.usize(..self.voxels()) > 1),
                _ => level,
            }
        };
        (0..self.frames * self.voxels()).map(value).map(f64::from).collect()
    }

    /// The values in a type. Those that it cannot hold become 0.
    pub fn array(self, dtype: DType, values: &[f64]) -> Array {
        array(dtype, &self.shape(), |voxel| Scalar::Float(values[voxel]).to_bits(dtype).unwrap_or(0))
    }

    pub fn plan(self, job: &dyn Job, arrays: &Arrays<&Array>) -> Plan {
        let mut call = Call::of(arrays.map(|&own| Outline::of(own, None)));
        call.axes = Some((1..=self.ndim as isize).map(Axis::Number).collect());
        job.plan(&call).unwrap()
    }
}

/// An array that is read and written as a file is.
pub(super) struct Hidden(pub Array);

impl Source for Hidden {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.0.read(start, into)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(vec![5; self.0.shape().len()])
    }
}

impl Sink for Hidden {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        self.0.write(start, from)
    }
}

pub(super) fn numbers(array: &Array) -> Vec<f64> {
    Indices(array.shape().into()).iter().map(|at| array.view().get(&at).to_f64()).collect()
}

/// The result or the columns on each back end: in memory, and as files with little memory.
pub(super) fn outcomes(
    plan: &Plan,
    arrays: &Arrays<&Array>,
    backends: &[Options<'_>],
    memory: u64,
) -> Vec<Vec<Vec<f64>>> {
    let files = arrays.map(|&own| Hidden(own.clone()));
    let outcome = |(options, is_read, is_written): (Options<'_>, bool, bool)| {
        let sources = if is_read { files.map(|own| own as &dyn Source) } else { arrays.map(|&own| own as &dyn Source) };
        let Some(output) = plan.outputs.first() else {
            return plan.table(sources, options).unwrap().columns().iter().map(|(_, column)| numbers(column)).collect();
        };
        let mut result = Hidden(array(output.outline.dtype, &output.outline.shape, |_| 0x5555_5555_5555_5555));
        let sink: &mut dyn Sink = if is_written { &mut result } else { &mut result.0 };
        plan.run(sources, &mut [sink], &mut |_| Ok(()), options).unwrap();
        vec![numbers(&result.0)]
    };
    let little = backends[memory as usize % backends.len()].memory(memory);
    let ways = backends.iter().map(|options| (options.threads(3), false, false));
    ways.chain([(little, true, true), (little, memory.is_multiple_of(2), false)]).map(outcome).collect()
}
