//! `reduce`.

use pyo3::prelude::*;
use voxlane::Reduce;

use crate::errors::Outcome;
use crate::job::Job;
use crate::rules::{self, Rules, with_rules};

#[pyfunction]
pub(crate) fn reduce_job(stats: Vec<String>, rules: Rules, keepdims: bool) -> Outcome<Job> {
    Ok(Job::new(with_rules!(Reduce::new(&rules::stats(&stats)?).keepdims(keepdims), rules)))
}
