//! `reduce`.

use pyo3::prelude::*;
use voxlane::Reduce;

use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Clip, Rules, with_rules};

#[pyfunction]
#[pyo3(signature = (stats, rules, keepdims, clip=None))]
pub(crate) fn reduce_job(stats: Vec<String>, rules: Rules, keepdims: bool, clip: Option<Clip>) -> Outcome<Job> {
    let job = with_rules!(Reduce::new(&rules::stats(&stats)?).keepdims(keepdims), rules);
    Ok(Job::new(clip.map(Clip::parsed).transpose()?.into_iter().fold(job, Reduce::clip)))
}
