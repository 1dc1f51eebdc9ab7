//! Brings axes into the order that a format prescribes.

use voxlane::{Error, Layout, Result, View};

use crate::format::Target;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;

/// The most bytes that are rearranged at a time.
const SLAB: usize = 16 << 20;

/// For each axis of the file, the array's, or none for one of length 1.
struct Order(Vec<Option<usize>>);

impl Order {
    fn pick<T: Copy>(&self, by_axis: &[T], missing: T) -> Vec<T> {
        self.0.iter().map(|axis| axis.map_or(missing, |axis| by_axis[axis])).collect()
    }
}

struct Arranging {
    inner: Box<dyn Encoder>,
    order: Order,
    /// The array's axes in the file's order, then those of length 1 that the file lacks.
    permutation: Vec<usize>,
}

/// Starts a writer through `create`, whose target has the axes `letters`.
///
/// A letter that the array lacks is an axis of length 1, and each `q` takes the array's next. An axis of the array
/// that is not among the letters must have length 1.
pub(crate) fn create(
    target: &Target<'_>,
    letters: &str,
    create: impl FnOnce(&Target<'_>) -> Result<Box<dyn Encoder>>,
) -> Result<Box<dyn Encoder>> {
    if letters == target.meta.axes {
        return create(target);
    }
    let mut left: Vec<(usize, char)> = target.meta.axes.chars().enumerate().collect();
    let take = |letter| left.iter().position(|&(_, own)| own == letter).map(|i| left.remove(i).0);
    let order = Order(letters.chars().map(take).collect());
    if let Some((_, letter)) = left.iter().find(|(axis, _)| target.shape[*axis] != 1) {
        let problem = format!("{:?} has no place for the axis {letter} of {}", target.path, target.meta.axes);
        return Err(Error::argument("path", format!("{problem}; choose another format, such as .zarr or .npy")));
    }
    let (shape, mut meta) = (order.pick(target.shape, 1), target.meta.clone());
    (meta.axes, meta.spacing) = (letters.into(), order.pick(&meta.spacing, 1.0));
    let inner = create(&Target { shape: &shape, meta: &meta, ..*target })?;
    let permutation = order.0.iter().flatten().copied().chain(left.iter().map(|(axis, _)| *axis)).collect();
    Ok(Box::new(Arranging { inner, order, permutation }))
}

impl Arranging {
    fn put(&mut self, start: &[usize], shape: &[usize], dense: &View<'_>, stop: &Stop) -> Result<()> {
        let layout = Layout::c_order(dense.dtype(), &self.order.pick(shape, 1))?;
        let view = View::from_bytes(dense.as_bytes().expect("the view is dense"), layout)?;
        self.inner.write(&self.order.pick(start, 0), &view, stop)
    }
}

impl Encoder for Arranging {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        let permuted = from.permuted(&self.permutation);
        if permuted.as_bytes().is_some() {
            return self.put(start, from.shape(), &permuted, stop);
        }
        for slab in slabs(from.shape(), SLAB / from.dtype().size()) {
            let dense = from.slice(&slab.start, &slab.shape).permuted(&self.permutation).to_array()?;
            self.put(&slab.start_from(start), &slab.shape, &dense.view(), stop)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        self.inner.finish(stop)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        let chunk = self.inner.chunk_shape()?;
        let along = |axis| self.order.0.iter().position(|&own| own == Some(axis)).map_or(1, |i| chunk[i]);
        Some((0..self.permutation.len()).map(along).collect())
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.inner.holds(&self.order.pick(start, 0), &self.order.pick(shape, 1))
    }
}
