//! `local` on the CPU.
//!
//! A block is cut into tiles, which threads take in turn. A tile is read plane by plane, with its halo, into flat
//! arrays of keys, so that every neighbour lies at a constant offset and vector loops need no edge cases. Each family
//! of statistics is one pass over the tiles.

mod bins;
mod candidates;
mod extrema;
mod fold;
mod histogram;
mod mad;
mod march;
mod moments;
mod monoid;
mod occupancy;
mod order;
mod planes;
mod reader;
mod schedule;
mod shape;
mod sliced;
mod tallies;
mod texture;
mod tiles;
mod writer;

use tiles::Scene;

use super::plan::Plan;
use crate::cpu::Lanes;
use crate::run::{Block, Cpu};
use crate::stat::Family;
use crate::{Result, View, ViewMut};

pub(super) fn run(plan: &Plan, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()> {
    let scene = Scene::new(plan, block, outputs, cpu);
    match plan.dtype.widened().size() {
        1 => passes::<u8>(&scene),
        2 => passes::<u16>(&scene),
        4 => passes::<u32>(&scene),
        _ => passes::<u64>(&scene),
    }
}

fn passes<K: Lanes>(scene: &Scene<'_>) -> Result<()> {
    let families = Family::PLAIN.into_iter().chain(Family::TEXTURE);
    let families: Vec<Family> = families.filter(|&family| !scene.plan.members(family).is_empty()).collect();
    for (i, &family) in families.iter().enumerate() {
        // The last pass is the slowest, and stands for all in the progress.
        let reports = i + 1 == families.len();
        match family {
            Family::Moments => moments::run::<K>(scene, reports),
            Family::Extrema => extrema::run::<K>(scene, reports),
            Family::Order => order::run::<K>(scene, reports),
            _ => texture::run::<K>(scene, family, reports),
        }?;
    }
    Ok(())
}
