//! `local`.

use pyo3::prelude::*;
use voxlane::{Local, Window};

use crate::arrays::Lent;
use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Number, Rules, Size, with_rules};
use crate::settings::interruptible;

/// `kind` names the window's constructor, and `window` is that one's argument.
#[pyfunction]
pub(crate) fn local_job(
    stats: Vec<String>,
    rules: Rules,
    cval: Number,
    kind: &str,
    window: &Bound<'_, PyAny>,
    spacing: Option<Vec<f64>>,
    border: &str,
) -> Outcome<Job> {
    let window = match kind {
        "ball" => Window::reaching(&[window.extract::<Size>()?.length("radius")?], true),
        "ellipsoid" => Window::reaching(&rules::lengths("radius", &window.extract::<Vec<Size>>()?)?, false),
        "cube" => Window::cube(window.extract()?),
        "cuboid" => Window::cuboid(&window.extract::<Vec<usize>>()?),
        _ => {
            let footprint = window.extract::<Lent>()?;
            interruptible(|| Window::footprint(&footprint.view()))?
        }
    };
    let job = Local::new(window, &rules::stats(&stats)?).border(border.parse()?).cval(cval.into());
    Ok(Job::new(spacing.iter().fold(with_rules!(job, rules), |job, spacing| job.spacing(spacing))))
}
