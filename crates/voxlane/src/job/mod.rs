//! What all jobs have in common: a [`Call`] goes in, and a [`Plan`] comes out.
//!
//! A plan is all that an interface needs, so the command, Python, Dask and xarray know no job's rules.

mod call;
mod live;
mod naming;
mod plan;
mod stencil;

pub(crate) use call::Extents;
pub use call::{Arrays, Call};
pub use live::Live;
pub(crate) use naming::Naming;
pub use plan::{Finding, Origin, Output, Plan, Reach, Take, Work, Yields};
pub(crate) use stencil::{Sliding, stencil_plan};

use crate::{DType, Error, Result, Source, ViewMut};

/// A job's own arguments, which can be planned for any image.
///
/// The builders' own `run` methods are the short way for bare arrays. Their masks and options take no part here, as
/// the call brings those.
///
/// ```
/// use voxlane::{Arrays, Call, Job, Local, Meta, Options, Outline, Source, Stat, View, Window};
///
/// let pixels = View::from_slice(&[1u8, 100, 5, 100, 3, 100], &[3, 2])?;
/// let meta = Meta { axes: "xc".into(), spacing: vec![0.5, 1.0], unit: Some("mm".into()), ..Meta::plain(2) };
/// let job = Local::new(Window::reaching(&["500um".parse()?], true), &[Stat::Max]);
/// let plan = job.plan(&Call::new(Outline::of(&pixels, Some(meta))))?;
/// let results = plan.arrays(Arrays::of(&pixels as &dyn Source), Options::new())?;
/// assert_eq!(results[0].as_slice::<u8>().unwrap(), [5, 100, 5, 100, 5, 100]);
/// assert_eq!(plan.outputs[0].outline.meta().axes, "xc");
/// # Ok::<(), voxlane::Error>(())
/// ```
pub trait Job: Send + Sync {
    /// Checks the arguments against the call's arrays, and settles all that follows from them. Nothing is read.
    fn plan(&self, call: &Call<'_>) -> Result<Plan>;
}

/// Stands in for an array where only its shape and type are asked for.
pub(crate) struct Unread(pub Vec<usize>, pub DType);

impl Source for Unread {
    fn shape(&self) -> &[usize] {
        &self.0
    }

    fn dtype(&self) -> DType {
        self.1
    }

    fn read(&self, _: &[usize], _: &mut ViewMut<'_>) -> Result<()> {
        Err(Error::argument("array", "a plan reads nothing; run it"))
    }
}
