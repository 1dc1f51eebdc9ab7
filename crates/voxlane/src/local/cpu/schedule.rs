//! The steps that fold one plane: chords from shorter chords, then discs from chords.

use super::tiles::Scene;
use crate::Stat;
use crate::cpu::memory;
use crate::local::footprint::Run;
use crate::local::plan::Plan;
use crate::stat::Family;

/// The fold of `len` neighbours along x, kept for every position of a plane at which it may start.
pub(super) struct Chord {
    /// Where in the window's box it starts first. Its plane is aligned for that use.
    pub x: usize,
    /// The earlier chords that it joins, each with its distance from the start.
    pub pieces: Vec<(usize, usize)>,
}

/// The fold of one plane of the window.
pub(super) struct Disc {
    /// Chord, y and x.
    pub runs: Vec<[usize; 3]>,
    /// The planes of the window that have this shape.
    pub zs: Vec<usize>,
}

pub(super) struct Schedule {
    /// The first is the input itself.
    pub chords: Vec<Chord>,
    pub discs: Vec<Disc>,
    /// Whether the window is a box with a long side along z, and along y.
    pub is_long: [bool; 2],
    /// The side along x of a box that is [scanned](super::scan) into its only chord.
    pub scanned: Option<usize>,
    /// Whether the missing voxels of each window are counted. An extreme shows by itself that its window is empty: only
    /// NaNs can make one so, if it holds its centre.
    pub counts_missing: bool,
}

impl Schedule {
    /// Whether scanning a row takes less time than making its chords.
    pub fn scans(plan: &Plan, family: Family) -> bool {
        let bytes = plan.dtype.widened().size();
        let shortest = match family {
            Family::Moments if bytes > 2 && plan.wants(&[Stat::Var, Stat::Std]) => 28,
            Family::Moments if bytes > 2 || plan.wants(&[Stat::Var, Stat::Std, Stat::Energy, Stat::Rms]) => 82,
            Family::Moments => 244,
            Family::Extrema => (12 << 10) / bytes / bytes,
            _ => usize::MAX,
        };
        plan.footprint.is_box() && plan.footprint.size[2] >= shortest
    }

    pub fn new(scene: &Scene<'_>, family: Family) -> Self {
        let (footprint, channels) = (&scene.plan.footprint, scene.channels);
        let scanned = Self::scans(scene.plan, family).then_some(footprint.size[2]);
        // Each length, with the x of its first run.
        let mut wanted = memory::collect(footprint.runs.iter().map(|run| (run.len, run.x * channels)));
        wanted.sort_by_key(|&(len, _)| len);
        wanted.dedup_by_key(|&mut (len, _)| len);
        let (mut chords, mut lens) = (vec![Chord { x: 0, pieces: Vec::new() }], vec![1]);
        if let Some(side) = scanned {
            chords.push(Chord { x: 0, pieces: vec![(1, 0), (0, side - 1)] });
            lens.push(side);
        }
        for (len, x) in wanted {
            while let Some(&longest) = lens.last().filter(|&&longest| longest < len) {
                // A chord that is far longer than all so far is reached by trebling.
                let next = if len <= 5 { len } else { len.min(3 * longest) };
                let (mut pieces, mut covered) = (Vec::new(), 0);
                while let Some(chord) = lens.partition_point(|&own| own <= next - covered).checked_sub(1) {
                    pieces.push((chord, covered * channels));
                    covered += lens[chord];
                }
                lens.push(next);
                chords.push(Chord { x: if next == len { x } else { 0 }, pieces });
            }
        }
        let disc = |(runs, zs): (Vec<_>, _)| Disc {
            runs: memory::collect(
                runs.iter().map(|run: &Run| [lens.partition_point(|&len| len < run.len), run.y, run.x * channels]),
            ),
            zs,
        };
        Self {
            chords,
            discs: footprint.discs().into_iter().map(disc).collect(),
            is_long: [0, 1].map(|axis| footprint.is_long(axis)),
            scanned,
            counts_missing: family != Family::Extrema || scene.plan.wants(&[Stat::Range]) || !footprint.has_centre(),
        }
    }
}
