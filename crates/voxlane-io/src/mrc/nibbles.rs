//! Pixels of four bits, two to a byte with the first in the low half. Each row starts a byte.

use voxlane::{Array, DType, Result, Source, View, ViewMut};

use crate::Dataset;
use crate::dataset::Decoder;
use crate::stop::Stop;
use crate::tiles::slabs;

/// The most pixels that are unpacked at a time.
const SLAB: usize = 4 << 20;

pub(super) struct Nibbles {
    pub bytes: Dataset,
    pub shape: Vec<usize>,
}

impl Decoder for Nibbles {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let bytes = self.bytes.clone().with_stop(stop.clone());
        let shape = into.shape().to_vec();
        let last = shape.len() - 1;
        for slab in slabs(&shape, SLAB) {
            let mut first = slab.start_from(start);
            let mut lead = vec![0; shape.len()];
            lead[last] = first[last] % 2;
            first[last] /= 2;
            let mut extent = slab.shape.clone();
            extent[last] = (lead[last] + extent[last]).div_ceil(2);
            let mut packed = Array::zeros(DType::U8, &extent)?;
            bytes.read(&first, &mut packed.view_mut())?;
            let pairs = Vec::from_iter(packed.as_bytes().iter().map(|byte| [byte & 15, byte >> 4]));
            extent[last] *= 2;
            let pixels = View::from_slice(pairs.as_flattened(), &extent)?;
            into.slice_mut(&slab.start, &slab.shape).copy_from(&pixels.slice(&lead, &slab.shape));
        }
        Ok(())
    }
}
