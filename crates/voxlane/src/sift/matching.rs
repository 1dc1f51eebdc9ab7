//! Exact nearest neighbours among descriptors.

use super::{cpu, cuda};
use crate::cpu::memory;
use crate::run::{Cost, Engine, Session};
use crate::{Array, DType, Error, Options, Result, Table};

/// The nearest candidate of a query, with the squared distances to it and to the next, or `u32::MAX` if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Nearest {
    pub index: u32,
    pub least: u32,
    pub second: u32,
}

/// Pairs each descriptor of one list with the nearest of another; the lowest index wins a tie.
///
/// ```
/// let table = voxlane::Matcher::new().run(&[[9; 128]], &[[0; 128], [10; 128]])?;
/// assert_eq!(table.column("b").unwrap().as_slice::<i64>().unwrap(), [1]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Matcher<'a> {
    ratio: Option<f64>,
    cross_check: bool,
    options: Options<'a>,
}

impl Default for Matcher<'_> {
    fn default() -> Self {
        Self { ratio: Some(0.8), cross_check: false, options: Options::new() }
    }
}

impl<'a> Matcher<'a> {
    /// With a ratio of 0.8, and no cross-check.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps a pair only if its distance is less than this share of that to the second nearest; `None` keeps all.
    pub fn ratio(self, ratio: Option<f64>) -> Self {
        Self { ratio, ..self }
    }

    /// Whether to keep a pair only if each is the other's nearest.
    pub fn cross_check(self, cross_check: bool) -> Self {
        Self { cross_check, ..self }
    }

    /// The device, limits and progress reports.
    pub fn options(self, options: Options<'a>) -> Self {
        Self { options, ..self }
    }

    /// A table of the indices `a` and `b` and the Euclidean `distance`, sorted by `a`.
    pub fn run(&self, a: &[[u8; 128]], b: &[[u8; 128]]) -> Result<Table> {
        if let Some(ratio) = self.ratio.filter(|ratio| !(*ratio > 0.0 && *ratio <= 1.0)) {
            return Err(Error::argument("ratio", format!("{ratio} will not do; use a number above 0 and up to 1")));
        }
        if let Some((name, len)) = [("a", a.len()), ("b", b.len())].into_iter().find(|(_, len)| *len > 1 << 30) {
            return Err(Error::argument(name, format!("it has {len} descriptors; match at most 2^30 at a time")));
        }
        let (pairs, passes) = (a.len() as f64 * b.len() as f64, 1 + usize::from(self.cross_check));
        let cost = Cost {
            job: "match",
            kernels: 1.5,
            variant: 0,
            cpu_seconds: 2e-9 * pairs,
            gpu_seconds: 4e-12 * pairs,
            bytes: 128 * (a.len() + b.len()),
        };
        let (found, device) = Session::on_host(&self.options, (passes * a.len(), cost, true), |session| {
            let nearest = |queries: &[[u8; 128]], candidates: &[[u8; 128]]| match session.engine {
                _ if queries.is_empty() || candidates.is_empty() => Ok(Vec::new()),
                Engine::Cpu(level, _) => cpu::nearest::nearest(session, level, queries, candidates),
                Engine::Gpu(stream) => cuda::nearest(session, stream, queries, candidates),
            };
            let distance = |square: u32| if square == u32::MAX { f64::INFINITY } else { f64::from(square).sqrt() };
            let is_clear =
                |own: &Nearest| self.ratio.is_none_or(|ratio| distance(own.least) < ratio * distance(own.second));
            let mut found = memory::collect(nearest(a, b)?.into_iter().enumerate().filter(|(_, own)| is_clear(own)));
            if self.cross_check {
                let mut back =
                    nearest(&memory::collect(found.iter().map(|(_, own)| b[own.index as usize])), a)?.into_iter();
                found.retain(|(index, _)| back.next().is_some_and(|its| its.index as usize == *index));
            }
            Ok(found)
        })?;
        let column = |dtype, word: fn(&(usize, Nearest)) -> u64| {
            Array::column(dtype, found.len(), |words| words.extend(found.iter().map(word)))
        };
        let columns = [
            column(DType::I64, |(index, _)| *index as u64)?,
            column(DType::I64, |(_, own)| own.index.into())?,
            column(DType::F64, |(_, own)| f64::from(own.least).sqrt().to_bits())?,
        ];
        Ok(Table { columns: ["a", "b", "distance"].map(String::from).into_iter().zip(columns).collect(), device })
    }
}
