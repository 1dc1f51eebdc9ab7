//! The buffer in which values are sorted by label, and what fills it.

use super::{cpu, cuda};
use crate::array::Indices;
use crate::cuda::mirrored;
use crate::group::{Boxes, Groups, Spec, Task, Values};
use crate::run::{Engine, Memory, Region, Resident, Session};
use crate::{DType, Error, Layout, MAX_AXES, Result};

/// Some frames of a box of the labels.
pub(super) struct Block<'a> {
    pub labels: Resident<'a>,
    pub data: Resident<'a>,
    pub mask: Option<Resident<'a>>,
    /// Where it starts in a frame, and what a step along each axis adds to a voxel's index there.
    pub start: Vec<usize>,
    pub weights: Vec<usize>,
}

mirrored! {
    /// An axis of the labels, with strides in bytes. `labels.cuh` mirrors it.
    #[derive(Clone, Copy, Default)]
    pub(super) struct LabelAxis {
        pub len: usize,
        pub label: isize,
        pub data: isize,
        pub mask: isize,
        pub weight: usize,
    }
}

/// The axes of a block, slowest first; at least one.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    pub all: [LabelAxis; MAX_AXES],
    pub ndim: usize,
}

impl Axes {
    /// Joins neighbours that are dense in every array, unless `keeps` them.
    fn new(axes: impl Iterator<Item = LabelAxis>, keeps: bool) -> Self {
        let (mut all, mut ndim) = ([LabelAxis { len: 1, ..LabelAxis::default() }; MAX_AXES], 0);
        for axis in axes.filter(|axis| keeps || axis.len > 1) {
            let (len, slow) = (axis.len as isize, all[ndim.max(1) - 1]);
            let is_dense = [slow.label, slow.data, slow.mask] == [axis.label * len, axis.data * len, axis.mask * len];
            if !keeps && ndim > 0 && is_dense && slow.weight == axis.weight * axis.len {
                all[ndim - 1] = LabelAxis { len: slow.len * axis.len, ..axis };
            } else {
                (all[ndim], ndim) = (axis, ndim + 1);
            }
        }
        Self { all, ndim: ndim.max(1) }
    }

    /// Those of the labels alone.
    pub fn of_labels(labels: &Resident<'_>, keeps: bool) -> Self {
        let axis = |(&len, &label): (&usize, &isize)| LabelAxis { len, label, ..LabelAxis::default() };
        Self::new(labels.layout.shape.iter().zip(&labels.layout.strides).map(axis), keeps)
    }

    pub fn voxels(&self) -> usize {
        self.all.iter().map(|axis| axis.len).product()
    }
}

impl Block<'_> {
    fn leading(&self) -> usize {
        self.data.layout.shape.len() - self.start.len()
    }

    pub fn axes(&self) -> Axes {
        let (labels, leading) = (&self.labels.layout, self.leading());
        let axis = |i: usize| LabelAxis {
            len: labels.shape[i],
            label: labels.strides[i],
            data: self.data.layout.strides[leading + i],
            mask: self.mask.as_ref().map_or(0, |mask| mask.layout.strides[leading + i]),
            weight: self.weights[i],
        };
        Axes::new((0..self.start.len()).map(axis), false)
    }

    pub fn first_index(&self) -> usize {
        self.start.iter().zip(&self.weights).map(|(start, weight)| start * weight).sum()
    }

    /// The address of each frame's values and of its mask.
    pub fn frames(&self) -> Vec<[u64; 2]> {
        let address =
            |array: &Resident<'_>, frame: &[usize]| array.address.wrapping_add(array.layout.offset(frame) as u64);
        let frames = Indices(self.data.layout.shape[..self.leading()].to_vec());
        frames
            .iter()
            .map(|frame| [address(&self.data, &frame), self.mask.as_ref().map_or(0, |mask| address(mask, &frame))])
            .collect()
    }
}

/// Room for `len` values of each of some frames, with their mask as bools, and for their indices.
pub(super) struct Segments {
    /// The first frame's index, and how many there are along each axis.
    pub first: Vec<usize>,
    pub frames: Vec<usize>,
    pub len: usize,
    dtype: DType,
    /// The addresses of the values, the mask and the indices; 0 for what is not needed.
    pub addresses: [u64; 3],
    _memory: Vec<Memory>,
}

impl Segments {
    /// The bytes for one voxel of so many frames.
    pub fn bytes(spec: &Spec, values: &Values<'_>, frames: usize) -> usize {
        frames * (spec.dtype.size() + usize::from(values.has_mask())) + if spec.has_places() { 8 } else { 0 }
    }

    pub fn new(task: &Task<'_>, has_mask: bool, frames: Region, len: usize) -> Result<Self> {
        let Region { start: first, shape: frames } = frames;
        let (dtype, all) = (task.spec.dtype, frames.iter().product::<usize>() * len);
        let (mut addresses, mut memory) = ([0; 3], Vec::new());
        let arrays = [
            Some((dtype, all)),
            has_mask.then_some((DType::Bool, all)),
            task.spec.has_places().then_some((DType::U64, len)),
        ];
        for (address, (dtype, len)) in
            addresses.iter_mut().zip(arrays).filter_map(|(address, array)| Some((address, array?)))
        {
            let mut array = task.session.allocate(dtype, len)?;
            *address = array.address();
            memory.push(array);
        }
        Ok(Self { first, frames, len, dtype, addresses, _memory: memory })
    }

    /// The segments as groups. `weights` begin with those of the frames' axes.
    pub fn groups<'a>(
        &'a self,
        weights: &[usize],
        corners: &'a [i64],
        rows: Option<&'a [usize]>,
    ) -> Result<Groups<'a>> {
        let (shape, start) = ([&self.frames[..], &[self.len]].concat(), [&self.first[..], &[0]].concat());
        let (boxes, weights) =
            (Boxes { corners, ndim: 1, short: None, rows }, [&weights[..self.frames.len()], &[1]].concat());
        assert!(
            (0..boxes.len()).all(|i| corners[2 * boxes.row(i) + 1] as usize <= self.len),
            "the segments lie within the buffer"
        );
        let [data, mask, indices] = self.addresses.map(|address| Some(address).filter(|&address| address != 0));
        // SAFETY: the arrays were allocated for this shape, and are borrowed with `self`; the segments were checked.
        unsafe {
            let data = Resident::new(data.unwrap_or(0), Layout::c_order(self.dtype, &shape)?);
            let mask = mask
                .zip(Some(Layout::c_order(DType::Bool, &shape)?))
                .map(|(address, layout)| Resident::new(address, layout));
            Ok(Groups::boxes((&data, mask.as_ref()), &start, &weights, boxes, boxes.sizes()).indexed_by(indices))
        }
    }
}

/// Fills the segments of some labels, block by block.
pub(super) enum Gatherer<'a> {
    Cpu(cpu::Cursors<'a>),
    Gpu(cuda::Cursors<'a>),
}

impl<'a> Gatherer<'a> {
    /// The segment of `labels[i]` runs from `ends[i]` to `ends[i + 1]`. The labels rise once `flip` is flipped.
    pub fn new(session: &Session<'a>, labels: &[u64], ends: &'a [usize], flip: u64) -> Result<Self> {
        Ok(match session.engine {
            Engine::Cpu(level, _) => Self::Cpu(cpu::Cursors::new(labels, ends, level)),
            Engine::Gpu(stream) => Self::Gpu(cuda::Cursors::new(labels, ends, flip, stream)?),
        })
    }

    pub fn gather(&self, session: &Session<'_>, block: &Block<'_>, into: &Segments) -> Result<()> {
        match self {
            Self::Cpu(cursors) => cursors.gather(block, into, session.monitor),
            Self::Gpu(cursors) => cursors.gather(block, into),
        }
    }

    /// On the CPU, where it costs nothing, checks that the labels were as the survey found them.
    pub fn check_full(&self) -> Result<()> {
        match self {
            Self::Cpu(cursors) if !cursors.are_at_ends() => Err(Error::changed("labels")),
            _ => Ok(()),
        }
    }
}
