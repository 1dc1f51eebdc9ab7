//! Adds the values of a strip to its state in a sweep.

use super::SPARE;
use super::piece::Shape;
use super::reader::{Reader, Strip};
use super::select::drop_missing;
use super::sweep::{PIECE, Part, Plan};
use crate::Result;
use crate::cpu::{Aligned, Lanes, transpose, vectorized};
use crate::group::Groups;
use crate::group::sweep::Phase;

/// One thread's memory.
pub(super) struct Scanner<K> {
    reader: Reader<K>,
    pitch: usize,
    /// A lane's keys side by side, for each lane.
    columns: Aligned<K>,
    stride: usize,
    inside: Aligned<K>,
    /// How many values of each lane of a piece take no part.
    missing: [Vec<u32>; 1],
}

impl<K: Lanes> Scanner<K> {
    pub fn new(plan: &Plan<'_>) -> Self {
        let (side, is_copied) = (64 / K::BYTES, plan.spec.picks() > 0 || plan.spec.needs_columns());
        let (pitch, stride) = (plan.width.next_multiple_of(side) + side, plan.rows + SPARE + side);
        let (len, line) = if plan.width > 1 { (plan.rows * pitch, pitch.max(plan.rows)) } else { (PIECE, PIECE) };
        let columns = Aligned::zeros(if is_copied && plan.width > 1 { pitch * stride } else { 0 });
        let (reader, inside) = (Reader::new(plan.level, plan.spec, len, line), Aligned::zeros(PIECE + 2 * SPARE));
        Self { reader, pitch, columns, stride, inside, missing: [vec![0; plan.width]] }
    }

    /// Adds the share of the strip's values that falls to this copy.
    pub fn scan(
        &mut self,
        plan: &Plan<'_>,
        phases: &[Phase],
        groups: &Groups<'_>,
        number: usize,
        (part, stores): (&mut Part<K>, &mut [K]),
    ) -> Result<()> {
        let (first, copy) = (groups.range.start + number / plan.copies * plan.width, number % plan.copies);
        let place = groups.locate(first);
        let strip = (plan.width > 1).then(|| Strip::new(groups, first..first + part.lanes));
        let (share, step) = (place.len.div_ceil(plan.copies), if strip.is_some() { plan.rows } else { PIECE });
        let end = if part.has_work(plan, phases) { place.len.min((copy + 1) * share) } else { 0 };
        for start in (copy * share..end).step_by(step) {
            plan.monitor.check()?;
            match &strip {
                Some(strip) => self.reader.across(groups, strip, start..end.min(start + step), self.pitch),
                None => self.reader.along(groups, &place, start..end.min(start + step), 0),
            }
            self.add(plan, phases, part, stores);
        }
        Ok(())
    }

    /// Adds the piece that is loaded.
    fn add(&mut self, plan: &Plan<'_>, phases: &[Phase], part: &mut Part<K>, stores: &mut [K]) {
        let (spec, piece) = (plan.spec, self.reader.piece());
        for phase in phases {
            match phase {
                Phase::Survey => part.tally.survey(spec, &piece),
                Phase::Sums { .. } if part.is_summing => part.tally.sums(spec, &piece),
                Phase::Places => part.tally.places(spec, &piece),
                _ => {}
            }
        }
        if !phases
            .iter()
            .any(|phase| matches!(phase, Phase::Narrow { .. } | Phase::Census { .. } | Phase::Deviations { .. }))
        {
            return;
        }
        self.missing[0].fill(0);
        piece.count_missing(plan.level, &mut self.missing);
        let len = match piece.shape {
            Shape::Along { len, .. } => len,
            Shape::Across { rows, width, pitch } => {
                transpose(plan.level, piece.keys, (rows, width, pitch), &mut self.columns, self.stride);
                rows
            }
        };
        for lane in 0..part.lanes {
            let missing = self.missing[0][lane] as usize;
            let keys = if plan.width > 1 {
                &mut self.columns[lane * self.stride..][..self.stride]
            } else {
                &mut self.reader.keys[..]
            };
            drop_missing(plan.level, keys, len, missing);
            let len = len - missing;
            // Distances overwrite the keys, so all else comes first.
            if phases.iter().any(|phase| matches!(phase, Phase::Deviations { .. })) {
                for deviation in part.tally.deviations_of(lane) {
                    vectorized!(plan.level, deviation.add(&keys[..len]));
                }
            }
            for phase in phases {
                let Phase::Census { bins, hashes } = phase else { continue };
                let (table, is_full) =
                    (&mut part.tables[2 * lane + usize::from(*bins)], &mut part.is_full[usize::from(*bins)]);
                *is_full = *is_full || !table.add(spec, *bins, hashes, &keys[..len], plan.room);
            }
            for phase in phases {
                let &Phase::Narrow { distances } = phase else { continue };
                if let Some(median) = spec.mad.filter(|_| distances) {
                    part.tally.median(median, lane).measure(plan.level, &mut keys[..len]);
                }
                keys[len..len.next_multiple_of(SPARE)].fill(K::MAX);
                for at in spec.pick_range(distances).map(|pick| lane * spec.picks() + pick) {
                    let (window, store) = (&mut part.windows[at], &mut stores[at * plan.store..][..plan.store]);
                    if !window.is_done() {
                        window.scan(plan.level, &plan.sizing, keys, len, &mut self.inside, store);
                    }
                }
            }
        }
    }
}
