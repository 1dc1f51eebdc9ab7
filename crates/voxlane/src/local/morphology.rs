//! Opening, closing and the top-hat, as chains of a minimum and a maximum.

use std::sync::Arc;

use super::Local;
use crate::chain::Fusion;
use crate::{
    Arrays, Call, DType, Deferred, Device, Function, Given, GpuStream, GpuView, Job, Options, Outline, Output, Plan,
};
use crate::{Reach, Result, Scalar, Sink, Source, Stat, Take, Term, Work};

/// What a [`Morphology`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The greatest of the minima of all windows that hold a voxel. It removes what is bright and smaller than the window.
    Opening,
    /// The least of their maxima, which fills what is dark and smaller.
    Closing,
    /// The input less its opening: what is bright and smaller, without its background.
    Tophat,
}

impl Filter {
    /// Such as `opening`.
    pub fn name(self) -> &'static str {
        ["opening", "closing", "tophat"][self as usize]
    }
}

/// A [`Filter`] with a flat window. Its result has the input's type.
///
/// ```
/// use voxlane::{Array, Deferred, Filter, Local, Morphology, Options, Window};
///
/// let raw = Deferred::of(Array::from_slice(&[10u8, 10, 50, 11, 11, 12], &[6])?, None);
/// let spots = raw.apply(&Morphology::new(Filter::Tophat, Local::new(Window::cube(3), &[])))?;
/// assert_eq!(spots.compute(Options::new())?.as_bytes(), [0, 0, 39, 0, 0, 1]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Morphology {
    filter: Filter,
    window: Local<'static>,
}

impl Morphology {
    /// With the window, the border and the rules of a job of `local`, whose statistics take no part.
    pub fn new(filter: Filter, window: Local<'static>) -> Self {
        Self { filter, window }
    }
}

impl Job for Morphology {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        let (filter, fill) = (self.filter, self.window.fill);
        call.check(filter.name(), &["mask"])?;
        let [first, second] = if filter == Filter::Closing { [Stat::Max, Stat::Min] } else { [Stat::Min, Stat::Max] };
        let first = Arc::new(Local { stats: vec![first], ..self.window.clone() }.plan(call)?);
        let mut later = call.clone();
        later.arrays.input.dtype = first.outputs[0].outline.dtype;
        let second =
            Arc::new(Local { stats: vec![second], is_turned_round: true, ..self.window.clone() }.plan(&later)?);
        let (dtype, inner) = (first.input.dtype, first.clone());
        let fill = Scalar::from_bits(dtype.widened(), Stat::Max.fill_bits(dtype.widened(), fill)?);

        let expand = Arc::new(move |arrays: &Arrays<Deferred>| {
            let input = Deferred::planned(inner.clone(), arrays)?.swap_remove(0);
            let filtered =
                Deferred::planned(second.clone(), &Arrays { input, ..arrays.clone() })?.swap_remove(0).astype(dtype)?;
            if filter != Filter::Tophat {
                return Ok(filtered);
            }
            let difference = if dtype == DType::Bool { Function::Greater } else { Function::Subtract };
            let input = arrays.input.placed_as(filtered.outline());
            let mut rest = difference.of([input.into(), filtered.into()])?;
            if let Some(mask) = &arrays.mask {
                let fill = Term::Typed(fill, rest.outline().dtype);
                rest = Function::Where.of([mask.as_mask_of(&inner)?.into(), rest.into(), fill])?;
            }
            rest.narrowed(dtype, filter.name())
        });
        let inputs = call.arrays.map(|outline| Deferred::input(outline.clone()));
        let work = Filtering { result: expand(&inputs)?, inputs };
        let mut plan = Plan::new(filter.name(), first.input.clone(), first.alignments.clone(), work);
        let twice = |reach: &Reach| match *reach {
            Reach::Halo(halo) => Reach::Halo(2 * halo),
            Reach::Around(halo) => Reach::Around(2 * halo),
            Reach::Whole => Reach::Whole,
        };
        let Output { outline, origins, .. } = first.outputs[0].clone();
        plan.outputs = vec![Output::new(filter.name(), Outline { dtype, ..outline }, origins)];
        (plan.reach, plan.warnings) = (first.reach.iter().map(twice).collect(), first.warnings.clone());
        plan.fusion = Fusion::Expands(expand);
        Ok(plan)
    }
}

/// A chain on the arrays that its `inputs` stand for.
struct Filtering {
    result: Deferred,
    inputs: Arrays<Deferred>,
}

impl Filtering {
    fn given<'a, A: ?Sized>(&'a self, arrays: &Arrays<&'a A>) -> Vec<Given<'a, A>> {
        self.inputs.iter().zip(arrays.iter()).map(|((_, input), (_, &array))| (input, array)).collect()
    }
}

impl Work for Filtering {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.result.run(&self.given(&arrays.map(|&own| own as &dyn Source)), outputs[0], options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.result.run_on_gpu(stream, &self.given(&arrays), &outputs[0], options)
    }

    fn fingerprint(&self) -> Option<String> {
        self.result.fingerprint(&Vec::from_iter(self.inputs.iter().map(|(_, input)| input)))
    }
}
