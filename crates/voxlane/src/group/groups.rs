//! Where the values of each group lie in the engine's memory. `cuda/groups.cuh` mirrors this file.

use std::cmp::Reverse;
use std::ops::Range;

use super::clip::Clipping;
use crate::cpu::{Grow, memory, stop};
use crate::cuda::mirrored;
use crate::run::Resident;
use crate::{DType, MAX_AXES};

mirrored! {
    /// An axis of the values and the mask, with strides in bytes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
    pub(crate) struct Axis {
        pub len: usize,
        pub data: isize,
        pub mask: isize,
        /// What a step adds to the slot, on an axis between groups, or to the index, on one within them.
        pub weight: usize,
    }
}

impl Axis {
    /// Drops axes of one element, puts the others in the order of their strides, and joins those that it can.
    pub fn simplify(axes: &mut Vec<Self>) {
        axes.retain(|axis| axis.len != 1);
        axes.sort_by_key(|axis| Reverse(axis.data.unsigned_abs().wrapping_sub(1)));
        axes.dedup_by(|fast, slow| {
            let len = fast.len as isize;
            let joins =
                (slow.data, slow.mask, slow.weight) == (fast.data * len, fast.mask * len, fast.weight * fast.len);
            if joins {
                *slow = Self { len: slow.len * fast.len, ..*fast };
            }
            joins
        });
    }
}

/// Boxes over the inner axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Boxes<'a> {
    /// For each row, all starts and then all stops.
    pub corners: &'a [i64],
    pub ndim: usize,
    /// The same corners, if they fit 16 bits: uploading them whole would take a GPU longer than its kernel.
    pub short: Option<&'a [u16]>,
    /// The rows that are groups; by default all. A row's number adds to its slot.
    pub rows: Option<&'a [usize]>,
}

impl<'a> Boxes<'a> {
    pub fn len(&self) -> usize {
        self.rows.map_or(self.corners.len() / (2 * self.ndim), <[usize]>::len)
    }

    #[inline]
    pub fn row(&self, number: usize) -> usize {
        self.rows.map_or(number, |rows| rows[number])
    }

    /// The starts and stops of a row.
    #[inline]
    pub fn corners(&self, row: usize) -> (&'a [i64], &'a [i64]) {
        self.corners[2 * self.ndim * row..][..2 * self.ndim].split_at(self.ndim)
    }

    #[inline]
    pub fn voxels(&self, row: usize) -> usize {
        let (starts, stops) = self.corners(row);
        starts.iter().zip(stops).map(|(start, stop)| (stop - start) as usize).product()
    }

    /// The fewest and the most voxels of any.
    pub fn sizes(&self) -> (usize, usize) {
        let sizes = (0..self.len()).map(|number| self.voxels(self.row(number)));
        sizes.fold((usize::MAX, 0), |(fewest, most), size| (fewest.min(size), most.max(size)))
    }
}

/// Evenly spaced windows of one size along an axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Windows {
    /// The number of the first, counted from one at the axis' start.
    pub first: usize,
    pub count: usize,
    pub size: usize,
    pub step: usize,
    /// What the next one adds to the slot.
    pub weight: usize,
}

/// Groups, numbered along the batch axes and then by box. Each has a *slot* in the results, and each of its values an
/// *index*, which the arg statistics report.
#[derive(Clone, Debug)]
pub(crate) struct Groups<'a> {
    pub(super) data: u64,
    pub(super) mask: Option<(u64, DType)>,
    /// The address of a list of `u64`, in which the index that the weights give looks up the true one.
    pub(super) indices: Option<u64>,
    /// The bounds beyond which a group's values take no part.
    pub(super) clipping: Option<Clipping>,
    pub(super) batch: Vec<Axis>,
    /// At least one.
    pub(super) inner: Vec<Axis>,
    pub(super) boxes: Option<Boxes<'a>>,
    pub(super) first_slot: usize,
    pub(super) first_index: usize,
    /// The groups that are meant.
    pub(super) range: Range<usize>,
    pub(super) shortest: usize,
    pub(super) longest: usize,
}

/// One group.
pub(super) struct Place {
    pub number: usize,
    pub data: u64,
    pub mask: u64,
    pub slot: usize,
    pub index: usize,
    /// Along the inner axes.
    pub lens: [usize; MAX_AXES],
    pub len: usize,
}

impl<'a> Groups<'a> {
    /// A group for each index of the axes that are not `is_inner`. The block lies at `start` in an array in which a
    /// step along each axis has these `weights`, and the mask has its shape.
    pub fn columns(
        (data, mask): (&Resident<'a>, Option<&Resident<'a>>),
        is_inner: &[bool],
        start: &[usize],
        weights: &[usize],
    ) -> Self {
        Self::unsorted((data, mask), is_inner, start, weights).simplified()
    }

    /// A group for each of the `windows` over the last axes, and each index of the axes before them. Their values have
    /// no indices.
    ///
    /// # Safety
    /// Every window must lie within the block, which begins at the start of these axes.
    pub unsafe fn windows(
        block: (&Resident<'a>, Option<&Resident<'a>>),
        start: &[usize],
        weights: &[usize],
        windows: &[Windows],
    ) -> Self {
        let is_inner: Vec<bool> = (0..start.len()).map(|axis| axis + windows.len() >= start.len()).collect();
        let mut groups = Self::unsorted(block, &is_inner, start, weights);
        for (i, &Windows { first, count, size, step, weight }) in windows.iter().enumerate() {
            let axis = groups.inner[i];
            groups.batch.push(Axis {
                len: count,
                data: axis.data * step as isize,
                mask: axis.mask * step as isize,
                weight,
            });
            groups.inner[i] = Axis { len: size, weight: 0, ..axis };
            groups.shift(axis, (first * step) as isize);
            (groups.first_slot, groups.range.end) = (groups.first_slot + first * weight, groups.range.end * count);
        }
        let len = windows.iter().map(|axis| axis.size).product();
        Self { shortest: len, longest: len, ..groups }.simplified()
    }

    fn simplified(mut self) -> Self {
        Axis::simplify(&mut self.batch);
        Axis::simplify(&mut self.inner);
        if self.inner.is_empty() {
            self.inner.push(Axis { len: 1, ..Axis::default() });
        }
        self
    }

    /// Moves the origin of the values and the mask along an axis.
    fn shift(&mut self, axis: Axis, steps: isize) {
        self.data = self.data.wrapping_add((axis.data * steps) as u64);
        self.mask = self.mask.map(|(address, dtype)| (address.wrapping_add((axis.mask * steps) as u64), dtype));
    }

    /// A group for each of `boxes`, over the last axes, and each index of the axes before them. The boxes' corners
    /// count from the start of the whole array, and `sizes` bounds their voxels.
    ///
    /// # Safety
    /// Every box that is not empty must lie within the block.
    pub unsafe fn boxes(
        block: (&Resident<'a>, Option<&Resident<'a>>),
        start: &[usize],
        weights: &[usize],
        boxes: Boxes<'a>,
        (shortest, longest): (usize, usize),
    ) -> Self {
        let leading = start.len() - boxes.ndim;
        let is_inner: Vec<bool> = (0..start.len()).map(|axis| axis >= leading).collect();
        let mut groups = Self::unsorted(block, &is_inner, start, weights);
        Axis::simplify(&mut groups.batch);
        for (i, &first) in start[leading..].iter().enumerate() {
            groups.shift(groups.inner[i], -(first as isize));
        }
        Self {
            boxes: Some(boxes),
            first_index: 0,
            range: 0..groups.range.end * boxes.len(),
            shortest,
            longest,
            ..groups
        }
    }

    fn unsorted(
        (data, mask): (&Resident<'a>, Option<&Resident<'a>>),
        is_inner: &[bool],
        start: &[usize],
        weights: &[usize],
    ) -> Self {
        let (mut axes, mut firsts) = ([Vec::new(), Vec::new()], [0, 0]);
        for (i, &is_inner) in is_inner.iter().enumerate() {
            let (len, mask) = (data.layout.shape[i], mask.map_or(0, |mask| mask.layout.strides[i]));
            axes[usize::from(is_inner)].push(Axis { len, data: data.layout.strides[i], mask, weight: weights[i] });
            firsts[usize::from(is_inner)] += start[i] * weights[i];
        }
        let [count, len] = [0, 1].map(|side| axes[side].iter().map(|axis| axis.len).product());
        let ([batch, inner], [first_slot, first_index]) = (axes, firsts);
        let (data, mask) = (data.address, mask.map(|mask| (mask.address, mask.layout.dtype)));
        let (indices, clipping, boxes, range) = (None, None, None, 0..count);
        Self {
            data,
            mask,
            indices,
            clipping,
            batch,
            inner,
            boxes,
            first_slot,
            first_index,
            range,
            shortest: len,
            longest: len,
        }
    }

    /// Takes the values' indices from a list.
    ///
    /// # Safety
    /// The list must have a `u64` for every index that the weights give.
    pub unsafe fn indexed_by(self, indices: Option<u64>) -> Self {
        Self { indices, ..self }
    }

    /// The same columns with no values, to say where results go.
    pub fn outline<'b>(self) -> Groups<'b> {
        let inner = self.inner.iter().map(|axis| Axis { len: 0, ..*axis }).collect();
        Groups { inner, boxes: None, ..self }
    }

    /// The same with so much added to every slot.
    pub fn shifted(self, slots: usize) -> Self {
        Self { first_slot: self.first_slot + slots, ..self }
    }

    pub(super) fn part(&self, range: Range<usize>) -> Self {
        Self { range, ..self.clone() }
    }

    /// The same within bounds, which must have an entry for each group for as long as the result is used.
    pub(super) fn clipped(&self, clipping: Clipping) -> Self {
        Self { clipping: Some(clipping), ..self.clone() }
    }

    /// The same for some of the boxes.
    pub(super) fn with_rows<'b>(&'b self, rows: &'b [usize], longest: usize) -> Groups<'b> {
        let boxes = self.boxes.map(|boxes| Boxes { rows: Some(rows), ..boxes });
        let count = self.batch.iter().map(|axis| axis.len).product::<usize>() * rows.len();
        Groups { boxes, range: 0..count, longest, ..self.clone() }
    }

    /// The rows of the boxes, sorted into classes of like size with the longest of each; none if one class does.
    pub(super) fn size_classes(&self) -> Option<Vec<(Vec<usize>, usize)>> {
        let boxes = self.boxes.filter(|_| self.longest > 4 * self.shortest.max(8))?;
        let mut classes = vec![(Vec::new(), 0); 33];
        for row in (0..boxes.len()).map(|number| boxes.row(number)) {
            let voxels = boxes.voxels(row);
            let (rows, longest) = &mut classes[(voxels.max(16) - 1).ilog2() as usize / 2];
            rows.add(row);
            *longest = voxels.max(*longest);
        }
        classes.retain(|(rows, _)| !rows.is_empty());
        Some(classes)
    }

    /// The rows of many boxes, in an order that keeps neighbours together, so that they find each other's cache lines
    /// and pages; none if that would gain nothing.
    pub(super) fn nearby_rows(&self) -> Option<Vec<usize>> {
        let boxes = self.boxes.filter(|boxes| boxes.ndim > 1 && boxes.len() >= 256)?;
        let band = |row: usize| {
            let starts = boxes.corners(row).0.iter().zip(&self.inner);
            starts.fold(0, |band: usize, (&start, axis)| band * axis.len.div_ceil(64).max(1) + start as usize / 64)
        };
        let mut rows: Vec<(usize, usize)> =
            memory::collect((0..boxes.len()).map(|i| boxes.row(i)).map(|row| (band(row), row)));
        stop::sort_by_key(&mut rows, |(band, _)| *band);
        Some(memory::collect(rows.into_iter().map(|(_, row)| row)))
    }

    /// Whether a value's neighbour in memory belongs to the next group, so that vector lanes should run across groups.
    pub fn is_across(&self) -> bool {
        let within = self.inner[self.inner.len() - 1].data.unsigned_abs();
        let is_nearer = |axis: &Axis| axis.len >= 8 && axis.data.unsigned_abs() < within;
        self.boxes.is_none() && self.batch.last().is_some_and(|axis| self.longest <= 64 || is_nearer(axis))
    }

    /// About `len` evenly spread values of each group, with the group's number from 0 as its slot.
    pub(super) fn sample(&self, len: usize) -> Self {
        let (mut sample, mut left) = (self.clone(), len);
        let mut by_length: Vec<&mut Axis> = sample.inner.iter_mut().collect();
        by_length.sort_by_key(|axis| Reverse(axis.len));
        while let Some(axis) = by_length.pop() {
            let len = ((left as f64).powf(1.0 / (by_length.len() + 1) as f64) as usize).clamp(1, axis.len);
            // A step just short of the even one does not meet the same corner of every frame.
            let step = (((axis.len / len) as f64 * 0.9937) as isize - 1).max(0) | 1;
            *axis = Axis { len, data: axis.data * step, mask: axis.mask * step, weight: 0 };
            left /= len;
        }
        let mut weight = 1;
        for axis in sample.batch.iter_mut().rev() {
            axis.weight = weight;
            weight *= axis.len;
        }
        let len = sample.inner.iter().map(|axis| axis.len).product();
        Self { first_slot: self.range.start.wrapping_neg(), shortest: len, longest: len, ..sample }
    }

    pub(super) fn locate(&self, mut group: usize) -> Place {
        let mask = self.mask.map_or(0, |(address, _)| address);
        let mut place = Place {
            number: group,
            data: self.data,
            mask,
            slot: self.first_slot,
            index: self.first_index,
            lens: [1; MAX_AXES],
            len: 1,
        };
        let step = |place: &mut Place, axis: &Axis, steps: usize| {
            place.data = place.data.wrapping_add((axis.data * steps as isize) as u64);
            place.mask = place.mask.wrapping_add((axis.mask * steps as isize) as u64);
            axis.weight * steps
        };
        if let Some(boxes) = &self.boxes {
            let row = boxes.row(group % boxes.len());
            let (starts, stops) = boxes.corners(row);
            for (i, axis) in self.inner.iter().enumerate() {
                place.index += step(&mut place, axis, starts[i] as usize);
                place.lens[i] = (stops[i] - starts[i]) as usize;
            }
            (place.slot, group) = (place.slot + row, group / boxes.len());
        } else {
            place.lens.iter_mut().zip(&self.inner).for_each(|(len, axis)| *len = axis.len);
        }
        for axis in self.batch.iter().rev() {
            place.slot = place.slot.wrapping_add(step(&mut place, axis, group % axis.len));
            group /= axis.len;
        }
        place.len = place.lens.iter().product();
        place
    }
}
