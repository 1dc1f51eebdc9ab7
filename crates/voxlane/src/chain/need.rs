//! Which box of a node a block of the result needs, for any block.

use crate::Arrangement;
use crate::run::Region;

/// Two needs are served by one box if that has at most so many indices more than either along each axis.
const NEAR: isize = 16;

/// Along one axis of a node: the indices from `low` to `high`, moved along with the block's.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Extent {
    /// The axis of the result, and the indices that this one moves for each of its.
    follows: Option<(usize, isize)>,
    low: isize,
    high: isize,
}

impl Extent {
    fn fixed(low: isize, high: isize) -> Self {
        Self { follows: None, low, high }
    }

    fn whole(len: usize) -> Self {
        Self::fixed(0, len as isize - 1)
    }

    /// One that holds both along an axis of `len`, unless that would be much larger.
    fn joined(self, other: Self, len: usize) -> Option<Self> {
        let is_whole = |own: Self| own.follows.is_none() && own.low <= 0 && own.high >= len as isize - 1;
        if is_whole(self) || is_whole(other) {
            return Some(Self::whole(len));
        }
        let both = Self { low: self.low.min(other.low), high: self.high.max(other.high), ..self };
        let apart = self.low.max(other.low) - self.high.min(other.high);
        (self.follows == other.follows && apart <= NEAR).then_some(both)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Need {
    /// The node's.
    shape: Vec<usize>,
    axes: Vec<Extent>,
}

impl Need {
    /// That of the result itself.
    pub fn of_result(shape: &[usize]) -> Self {
        let follow = |axis| Extent { follows: Some((axis, 1)), low: 0, high: 0 };
        Self { shape: shape.into(), axes: (0..shape.len()).map(follow).collect() }
    }

    /// What it needs of an operand of `shape`, which repeats where its length is 1.
    pub fn of_operand(&self, shape: &[usize]) -> Self {
        let extent = |(&own, &len): (&Extent, &usize)| if len == 1 { Extent::whole(1) } else { own };
        Self { shape: shape.into(), axes: self.axes.iter().zip(shape).map(extent).collect() }
    }

    pub fn around(&self, halo: &[usize]) -> Self {
        let widened = |(own, &halo): (&Extent, &usize)| Extent {
            low: own.low - halo as isize,
            high: own.high + halo as isize,
            ..*own
        };
        Self { shape: self.shape.clone(), axes: self.axes.iter().zip(halo).map(widened).collect() }
    }

    /// What a reduction needs of an input of `shape`, whose axes it either keeps or has all reduced to the length 1.
    pub fn of_columns(&self, shape: &[usize], is_reduced: &[bool]) -> Self {
        let (keeps_all, mut own) = (self.shape.len() == shape.len(), self.axes.iter());
        let extent = |(&len, &is_reduced): (&usize, &bool)| {
            let own = if keeps_all || !is_reduced { own.next() } else { None };
            own.filter(|_| !is_reduced).copied().unwrap_or(Extent::whole(len))
        };
        Self { shape: shape.into(), axes: shape.iter().zip(is_reduced).map(extent).collect() }
    }

    /// What an arrangement needs of its source.
    pub fn through(&self, arrangement: &Arrangement) -> Self {
        let extent = |axis: usize| {
            let along = arrangement.of_source(axis);
            let Some(own) = arrangement.axes().iter().position(|own| own.from == Some(axis)) else {
                return Extent::fixed(along.first, along.first);
            };
            let Extent { follows, low, high } = self.axes[own];
            let [a, b] = [low, high].map(|end| along.first + end * along.step);
            Extent { follows: follows.map(|(axis, step)| (axis, step * along.step)), low: a.min(b), high: a.max(b) }
        };
        Self { shape: arrangement.source().into(), axes: (0..arrangement.source().len()).map(extent).collect() }
    }

    pub fn joined(&self, other: &Self) -> Option<Self> {
        let axes = self.axes.iter().zip(&other.axes).zip(&self.shape).map(|((a, b), &len)| a.joined(*b, len));
        Some(Self { shape: self.shape.clone(), axes: axes.collect::<Option<_>>()? })
    }

    /// The box for a block, which has voxels.
    pub fn region(&self, block: &Region) -> Region {
        let side = |(own, &len): (&Extent, &usize)| {
            let ends = own.follows.map_or([0; 2], |(axis, step)| {
                [block.start[axis], block.start[axis] + block.shape[axis] - 1].map(|index| index as isize * step)
            });
            let first = (own.low + ends[0].min(ends[1])).clamp(0, len as isize);
            (first as usize, ((own.high + ends[0].max(ends[1]) + 1).clamp(first, len as isize) - first) as usize)
        };
        let (start, shape) = self.axes.iter().zip(&self.shape).map(side).unzip();
        Region { start, shape }
    }

    /// The largest shape of the box, for blocks of the shape `tile`.
    pub fn largest(&self, tile: &[usize]) -> Vec<usize> {
        let side = |(own, &len): (&Extent, &usize)| {
            let moved = own.follows.map_or(0, |(axis, step)| tile[axis].saturating_sub(1) * step.unsigned_abs());
            len.min(moved + (own.high - own.low + 1) as usize)
        };
        self.axes.iter().zip(&self.shape).map(side).collect()
    }

    /// For each axis of the node that follows one of the result: both, and how far the box reaches beyond a block.
    pub fn followed(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let followed = |(own, extent): (usize, &Extent)| {
            let (axis, step) = extent.follows?;
            Some((own, axis, ((extent.high - extent.low) as usize).div_ceil(2 * step.unsigned_abs())))
        };
        self.axes.iter().enumerate().filter_map(followed)
    }
}
