//! The one parameter of every kernel. Mirrors `job.cuh`.

use crate::cuda::{GpuView, mirrored};
use crate::local::plan::Plan;
use crate::run::Block;

/// The most results of one launch.
pub(super) const MOST_OUTPUTS: usize = 8;

mirrored! {
    #[derive(Clone, Copy, Default)]
    struct Array {
        address: u64,
        strides: [i64; 3],
        batch_strides: [i64; 5],
    }
}

mirrored! {
    #[derive(Default)]
    pub(super) struct WindowLaunch {
        input: Array,
        mask: Array,
        outputs: [Array; MOST_OUTPUTS],
        size: [usize; 3],
        start: [usize; 3],
        pub shape: [usize; 3],
        pub tiles: [usize; 3],
        batch: [usize; 5],
        pub depth: usize,
        pub phase: usize,
        fills: [u64; MOST_OUTPUTS],
        cval: u64,
        ddof: u64,
        pub table: u64,
        pub overflow: u64,
    }
}

fn padded<T: Copy + Default, const N: usize>(values: impl IntoIterator<Item = T>) -> [T; N] {
    let mut values = values.into_iter();
    std::array::from_fn(|_| values.next().unwrap_or_default())
}

impl Array {
    /// `view` from the batch item at `start` on.
    fn new(plan: &Plan, view: &GpuView, start: &[usize]) -> Self {
        let (strides, size) = (&view.layout.strides, view.dtype().size() as i64);
        let skipped = plan.axes.batch.iter().map(|&axis| start[axis] as i64 * strides[axis] as i64).sum();
        Self {
            address: view.address.wrapping_add_signed(skipped),
            strides: plan.axes.zyx(strides, 0).map(|stride| stride as i64 / size),
            batch_strides: padded(plan.axes.batched(strides).into_iter().map(|stride| stride as i64 / size)),
        }
    }
}

impl WindowLaunch {
    /// For the outputs `members` of a block. What depends on the kernel is left at 0.
    pub fn new(plan: &Plan, block: &Block<GpuView>, outputs: &[GpuView], members: &[usize]) -> Self {
        let (shape, zeros) = (outputs[0].shape(), vec![0; block.start.len()]);
        Self {
            input: Array::new(plan, &block.input, &block.start),
            mask: block.mask.as_ref().map(|mask| Array::new(plan, mask, &block.start)).unwrap_or_default(),
            outputs: padded(members.iter().map(|&i| Array::new(plan, &outputs[i], &zeros))),
            size: plan.axes.zyx(block.input.shape(), 1),
            start: plan.axes.zyx(&block.start, 0),
            shape: plan.axes.zyx(shape, 1),
            batch: padded(plan.axes.batched(shape)),
            fills: padded(members.iter().map(|&i| plan.outputs[i].fill)),
            cval: plan.cval,
            ddof: plan.ddof.into(),
            ..Self::default()
        }
    }

    /// The items of the batch.
    pub fn items(&self) -> usize {
        self.batch.iter().map(|&len| len.max(1)).product()
    }

    /// Whether an offset, or twice a length, may not fit 32 bits.
    pub fn needs_wide_indices(&self) -> bool {
        let reach = |array: &Array, shape: &[usize; 3]| -> u128 {
            array.strides.iter().zip(shape).map(|(stride, &len)| u128::from(stride.unsigned_abs()) * len as u128).sum()
        };
        let inputs = [&self.input, &self.mask].map(|array| reach(array, &self.size));
        let mut reaches = self.outputs.iter().map(|array| reach(array, &self.shape)).chain(inputs);
        self.size.iter().any(|&len| len >= 1 << 29) || reaches.any(|reach| reach >= 1 << 31)
    }
}
