//! `link`.

use pyo3::prelude::*;
use voxlane::{DType, Link, Table};

use crate::arrays::{HostArray, Lent};
use crate::errors::Outcome;
use crate::settings::Stop;

/// The tracks that are open.
#[pyclass(module = "voxlane._native")]
pub(crate) struct Linker(Link, voxlane::Linker);

#[pymethods]
impl Linker {
    #[new]
    fn new(
        max_distance: Vec<f64>,
        gap: u64,
        columns: Option<Vec<String>>,
        time: Option<String>,
        by: Option<Vec<String>>,
    ) -> Self {
        let link = Link::new(&max_distance).gap(gap).columns(columns).time(time).by(by);
        Self(link.clone(), link.start())
    }

    /// Each column comes with NumPy's letter for its kind.
    fn needs(&self, kinds: Vec<(String, char)>) -> Outcome<Vec<String>> {
        let dtype = |kind: char| "biu".contains(kind).then_some(DType::I64).or((kind == 'f').then_some(DType::F64));
        Ok(self.0.needs(&Vec::from_iter(kinds.iter().map(|(name, kind)| (name.as_str(), dtype(*kind)))))?.0)
    }

    fn push(&mut self, py: Python<'_>, columns: Vec<(String, Lent)>) -> Outcome<HostArray> {
        let copied = columns.into_iter().map(|(name, values)| Ok((name, values.view().to_array()?)));
        let table = Table::new(copied.collect::<voxlane::Result<_>>()?)?;
        Ok(Stop::default().run(py, 64 * table.len(), || self.1.push(&table))?.into())
    }
}
