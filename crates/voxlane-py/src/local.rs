//! `local`, and the filters that are made of it.

use pyo3::prelude::*;
use voxlane::{Filter, Local, Morphology, Window};

use crate::arrays::Lent;
use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Number, Rules, Size, Texture, with_rules, with_texture};
use crate::settings::interruptible;

/// `kind` names the window's constructor, and `window` is that one's argument. A name such as `opening` in place of the
/// statistics gives that filter. With the `texture` comes the range of the whole image, if the input is a part of it.
#[pyfunction]
#[pyo3(signature = (stats, rules, cval, kind, window, spacing, border, texture = None))]
#[expect(clippy::too_many_arguments, reason = "Python passes them in a row")]
pub(crate) fn local_job(
    stats: Wanted,
    rules: Rules,
    cval: Number,
    kind: &str,
    window: &Bound<'_, PyAny>,
    spacing: Option<Vec<f64>>,
    border: &str,
    texture: Option<(Texture, Option<(f64, f64)>)>,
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
    let names = if let Wanted::Stats(names) = &stats { &names[..] } else { &[] };
    let job = Local::new(window, &rules::stats(names)?).border(border.parse()?).cval(cval.into());
    let job = spacing.iter().fold(with_rules!(job, rules), |job, spacing| job.spacing(spacing));
    let job = texture.into_iter().fold(job, |job, (texture, range)| {
        range.into_iter().fold(with_texture!(job, texture), |job, (least, most)| job.range(least, most))
    });
    let is_named = |filter: &Filter| matches!(&stats, Wanted::Filter(name) if name == filter.name());
    Ok(match [Filter::Opening, Filter::Closing, Filter::Tophat].into_iter().find(is_named) {
        Some(filter) => Job::new(Morphology::new(filter, job)),
        None => Job::new(job),
    })
}

#[derive(FromPyObject)]
pub(crate) enum Wanted {
    Stats(Vec<String>),
    Filter(String),
}
