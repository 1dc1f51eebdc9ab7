//! `local` on the CPU.
//!
//! A block is cut into tiles, which threads take in turn. A tile is read plane by plane, with its halo, into flat
//! arrays of keys, so that every neighbour lies at a constant offset and vector loops need no edge cases. Each family
//! of statistics is one pass over the tiles.

mod bins;
mod candidates;
mod columns;
mod compiled;
mod deviations;
mod exchanges;
mod extrema;
mod fold;
mod histogram;
mod mad;
mod march;
mod moments;
mod monoid;
mod network;
mod occupancy;
mod order;
mod padded;
mod pivots;
mod planes;
mod quantiles;
mod queue;
mod reader;
mod rims;
mod scan;
mod schedule;
mod shape;
mod sliced;
mod squares;
mod tallies;
mod texture;
mod tiles;
mod writer;

use network::Networks;
use schedule::Schedule;
use tiles::Scene;

use super::plan::Plan;
use crate::cpu::Lanes;
use crate::run::{Block, Cpu, Stencil};
use crate::stat::Family;
use crate::{Result, View, ViewMut};

fn families(plan: &Plan) -> Vec<Family> {
    Family::PLAIN
        .into_iter()
        .chain(Family::PADDED)
        .chain([Family::Texture])
        .filter(|&family| plan.has(family))
        .collect()
}

/// Whether every pass takes interleaved channels as one row, of an input without a mask.
pub(super) fn takes_interleaved(plan: &Plan) -> bool {
    let takes = |family| match family {
        Family::Moments | Family::Extrema => !Schedule::scans(plan, family),
        Family::Order => Networks::suit(plan, false),
        _ => false,
    };
    let ndim = plan.halo().len();
    let is_across_pixels = plan.axes.kernel[2] == ndim.checked_sub(2) && plan.halo()[ndim - 1] == 0;
    is_across_pixels && plan.keeps_x() && families(plan).into_iter().all(takes)
}

pub(super) fn run(plan: &Plan, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()> {
    let families = families(plan);
    let channels = block.interleaved(outputs).filter(|_| plan.takes_interleaved(block.mask.is_some())).unwrap_or(1);
    for (i, &family) in families.iter().enumerate() {
        let turned = match family {
            Family::Moments | Family::Extrema => plan.turned(true),
            Family::Order if plan.dtype.size() == 1 && plan.axes.window.len() == 2 => plan.turned(false),
            _ => None,
        };
        let scene = Scene::new(turned.as_ref().unwrap_or(plan), block, outputs, channels, cpu);
        // The last pass is the slowest, and stands for all in the progress.
        let reports = i + 1 == families.len();
        match plan.dtype.widened().size() {
            1 => pass::<u8>(&scene, family, reports),
            2 => pass::<u16>(&scene, family, reports),
            4 => pass::<u32>(&scene, family, reports),
            _ => pass::<u64>(&scene, family, reports),
        }?;
    }
    Ok(())
}

fn pass<K: Lanes>(scene: &Scene<'_>, family: Family, reports: bool) -> Result<()> {
    match family {
        Family::Moments => moments::run::<K>(scene, reports),
        Family::Extrema => extrema::run::<K>(scene, reports),
        Family::Order => order::run::<K>(scene, reports),
        _ => padded::run::<K>(scene, family, reports),
    }
}
