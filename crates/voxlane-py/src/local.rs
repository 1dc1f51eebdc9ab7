//! `local`.

use pyo3::prelude::*;
use voxlane::{DType, Local, Result, Stat, Window};

use crate::arrays::Described;
use crate::errors::Outcome;
use crate::job::{Builder, Job, masked_job};
use crate::rules::{Number, Rules, with_rules};
use crate::settings::interruptible;

/// `kind` names the window's constructor, and `window` is that one's argument.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the keywords of `local`")]
pub(crate) fn local_job(
    stats: Vec<String>,
    kind: &str,
    window: &Bound<'_, PyAny>,
    axes: Option<Vec<isize>>,
    spacing: Vec<f64>,
    border: &str,
    cval: Number,
    rules: Rules,
) -> Outcome<Job> {
    let window = match kind {
        "ball" => Window::ball(window.extract()?),
        "ellipsoid" => Window::ellipsoid(&window.extract::<Vec<f64>>()?),
        "cube" => Window::cube(window.extract()?),
        "cuboid" => Window::cuboid(&window.extract::<Vec<usize>>()?),
        _ => {
            let footprint = window.extract::<Described>()?;
            interruptible(|| Window::footprint(&footprint.view()?))?
        }
    };
    let stats = stats.iter().map(|name| name.parse()).collect::<Result<Vec<Stat>>>()?;
    let job =
        with_rules!(Local::new(window, &stats).spacing(&spacing).border(border.parse()?).cval(cval.into()), rules);
    Ok(Job::new(axes.iter().fold(job, |job, axes| job.axes(axes)), Vec::new()))
}

impl Builder for Local<'static> {
    fn results(&self, shape: &[usize], dtype: DType, _: bool) -> Result<(Vec<usize>, Vec<DType>)> {
        Ok((shape.to_vec(), self.result_types(shape, dtype)?))
    }

    fn reach(&self, shape: &[usize], dtype: DType) -> Result<[Vec<usize>; 2]> {
        Local::reach(self, shape, dtype)
    }

    masked_job!();
}
