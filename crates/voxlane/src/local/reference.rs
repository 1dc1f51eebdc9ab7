//! The naive meaning of `local`, which shares no algorithm with the back ends.

use crate::array::Indices;
use crate::testing::reference::order;
use crate::{Border, NanRule, Scalar, View};

/// A job spelled out.
pub(super) struct Reference<'a> {
    pub input: View<'a>,
    /// Shaped as the input.
    pub mask: Option<View<'a>>,
    /// Each voxel of the window, by axis of the input.
    pub offsets: Vec<Vec<isize>>,
    pub border: Border,
    pub cval: Scalar,
    pub nan: NanRule,
}

/// Walks from outside an axis into it, one edge at a time.
fn walk(border: Border, mut index: isize, len: isize) -> Option<usize> {
    while !(0..len).contains(&index) {
        index = match (border, index < 0) {
            (Border::Drop | Border::Constant, _) => return None,
            (Border::Nearest, _) => index.clamp(0, len - 1),
            (Border::Wrap, low) => index + if low { len } else { -len },
            (Border::Reflect, true) => -1 - index,
            (Border::Reflect, false) => 2 * len - 1 - index,
            (Border::Mirror, _) if len == 1 => 0,
            (Border::Mirror, true) => -index,
            (Border::Mirror, false) => 2 * len - 2 - index,
        };
    }
    Some(index as usize)
}

impl Reference<'_> {
    fn is_masked(&self, index: &[usize]) -> bool {
        self.mask.as_ref().is_some_and(|mask| crate::testing::is_outside(mask.get(index).to_f64()))
    }

    /// The values that take part in the window of the voxel with this number, sorted.
    pub fn window(&self, number: usize) -> Vec<Scalar> {
        let shape = self.input.shape();
        let centre = Indices(shape.to_vec()).get(number);
        if self.is_masked(&centre) {
            return Vec::new();
        }
        let value = |offset: &Vec<isize>| {
            let along = |axis: usize| walk(self.border, centre[axis] as isize + offset[axis], shape[axis] as isize);
            match (0..shape.len()).map(along).collect::<Option<Vec<usize>>>() {
                Some(index) => (!self.is_masked(&index)).then(|| self.input.get(&index)),
                None => (self.border == Border::Constant).then_some(self.cval),
            }
        };
        let takes_part = |value: &Scalar| self.nan == NanRule::Propagate || !value.to_f64().is_nan();
        let mut values: Vec<Scalar> = self.offsets.iter().filter_map(value).filter(takes_part).collect();
        values.sort_by(order);
        values
    }
}
