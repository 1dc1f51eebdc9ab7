//! From an image to its objects: thresholds, connected components, distances, peaks and the watershed.
//!
//! Each works on *frames* of one to three axes, which come last. Any axes before them are a batch.

mod bits;
mod connectivity;
mod cutting;
mod distance;
mod kernels;
mod keys;
mod label;
mod peaks;
#[cfg(test)]
mod tests;
mod threshold;
mod watershed;

pub use connectivity::Connectivity;
pub use distance::Distance;
pub use label::Label;
pub use peaks::Peaks;
pub use threshold::Thresholding;
pub use watershed::Watershed;

use crate::array::{Rows, pick, shape_text};
use crate::chain::Fusion;
use crate::run::{Cost, Input, Once, Resident, Results, Session};
use crate::{
    Arrays, Call, DType, Device, Error, Finding, GpuStream, GpuView, Layout, Options, Origin, Outline, Output,
};
use crate::{Plan, Result, Sink, Source, Table, Take, Work};

/// The most voxels of a block, so that 31 bits number them.
const LARGEST_BLOCK: usize = 1 << 30;

/// A call's input, and the axes of its frames.
struct Framing {
    image: Outline,
    /// As the call names them.
    axes: Vec<usize>,
    /// All axes, with those of a frame last and in the array's order.
    order: Vec<usize>,
}

impl Framing {
    fn new(call: &Call<'_>, spacing: Option<&[f64]>) -> Result<Self> {
        let (image, axes) = call.window(None, None, spacing)?;
        Layout::c_order(DType::F64, &image.shape)?;
        if !(1..=3).contains(&axes.len()) {
            let problem = format!("it names {} axes of {}; name 1 to 3", axes.len(), shape_text(&image.shape));
            return Err(Error::argument("axes", problem));
        }
        Ok(Self::along(image, axes))
    }

    fn along(image: Outline, axes: Vec<usize>) -> Self {
        let frame = Vec::from_iter((0..image.shape.len()).filter(|axis| axes.contains(axis)));
        Self { order: image.order_with(&frame), image, axes }
    }

    /// The axes of the batch, and those of a frame.
    fn split(&self) -> (&[usize], &[usize]) {
        self.order.split_at(self.order.len() - self.axes.len())
    }

    fn stack(&self) -> Stack {
        Stack { shape: pick(&self.image.shape, &self.order), ndim: self.axes.len() }
    }

    /// A plan without outputs.
    fn plan(&self, call: &Call<'_>, name: &'static str, work: impl Work + 'static) -> Result<Plan> {
        let alignments = call.align(&self.image, &self.axes)?;
        let mut plan =
            Plan::new(name, self.image.clone(), alignments, work).framed(self.order.clone(), self.axes.len());
        plan.fusion = Fusion::Stored;
        Ok(plan)
    }

    /// An output on the input's grid, whose values are of another kind.
    fn output(&self, name: &str, dtype: DType) -> Output {
        let origins = (0..self.order.len()).map(Origin::same).collect();
        let output = Output::new(name, Outline { dtype, ..self.image.clone() }, origins);
        Output { keeps_unit: false, ..output }.written_as(self.order.clone())
    }
}

/// The shape of a batch of frames.
#[derive(Clone, Debug)]
struct Stack {
    shape: Vec<usize>,
    /// The axes of a frame.
    ndim: usize,
}

impl Stack {
    /// That of a box of it.
    fn of(&self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ndim: self.ndim }
    }

    fn leading(&self) -> &[usize] {
        &self.shape[..self.shape.len() - self.ndim]
    }

    fn frame(&self) -> &[usize] {
        &self.shape[self.shape.len() - self.ndim..]
    }

    fn frames(&self) -> usize {
        self.leading().iter().product()
    }

    fn voxels(&self) -> usize {
        self.shape.iter().product()
    }

    /// The last of some values for each axis, as those for z, y and x.
    fn zyx<T: Copy>(&self, values: &[T], missing: T) -> [T; 3] {
        std::array::from_fn(|axis| if axis + self.ndim < 3 { missing } else { values[values.len() + axis - 3] })
    }

    /// The lengths of a frame along z, y and x.
    fn sides(&self) -> [usize; 3] {
        self.zyx(&self.shape, 1)
    }

    /// That of a job that takes so many seconds for each voxel on a core and on a GPU, and moves so many bytes.
    fn cost(&self, job: &'static str, seconds: [f64; 2], bytes: usize) -> Cost {
        Cost::new(job, seconds.map(|each| each * self.voxels() as f64), self.voxels().saturating_mul(bytes), 6.0)
    }
}

fn rows_of(array: &Resident<'_>) -> Rows {
    Rows::new(array.address, &array.layout)
}

/// A job of this module, once it is planned.
trait Task: Send + Sync {
    fn stack(&self) -> &Stack;

    fn cost(&self) -> Cost;

    /// As [`Work::fingerprint`].
    fn fingerprint(&self) -> Option<String> {
        None
    }

    /// Fills the results, which are dense if they are in place, or gives a table.
    fn run(&self, session: &Session<'_>, arrays: Arrays<Input<'_>>, results: Results<'_, '_>) -> Result<Option<Table>>;
}

/// Runs a task in a session on either device.
struct Running<T>(T);

fn is_in_memory(arrays: &Arrays<&dyn Source>, outputs: &mut [&mut dyn Sink]) -> bool {
    arrays.iter().all(|(_, own)| own.as_view().is_some()) && outputs.iter_mut().all(|own| own.as_view_mut().is_some())
}

impl<T: Task> Work for Running<T> {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let work = (self.0.stack().voxels(), self.0.cost(), is_in_memory(&arrays, outputs));
        let mut sinks = Once::all(outputs);
        let (table, device) = Session::on_host(&options, work, |session| {
            let mut sinks = Once::again(&mut sinks);
            let results = Results::Sinks(&mut sinks).in_place_if_dense(session);
            self.0.run(session, arrays.map(|&source| Input::Host(source)), results)
        })?;
        table.into_iter().try_for_each(|rows| take(Finding::Rows(Table { device, ..rows }))).map(|()| device)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        arrays.iter().try_for_each(|(_, input)| GpuView::check_apart(outputs, input, None))?;
        outputs.iter().try_for_each(GpuView::check_dense)?;
        let table = Session::on_gpu(&options, stream, (self.0.stack().voxels(), self.0.cost()), |session| {
            self.0.run(session, arrays.map(|&view| Input::Gpu(view)), Results::on_gpu(outputs))
        })?;
        let device = Device::Cuda(stream.ordinal());
        table.into_iter().try_for_each(|rows| take(Finding::Rows(Table { device, ..rows })))
    }

    fn fingerprint(&self) -> Option<String> {
        self.0.fingerprint()
    }
}
