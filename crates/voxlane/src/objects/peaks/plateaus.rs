//! From runs to plateaus, and from those to points.

use std::collections::HashMap;

use super::runs::Run;
use crate::cpu::{Grow, memory, stop};

#[derive(Clone, Copy)]
pub(super) struct Peak {
    /// Its number in the stack.
    pub voxel: usize,
    pub key: u64,
}

/// The frame of a voxel, and its indices along z, y and x.
fn place(voxel: usize, [depth, height, width]: [usize; 3]) -> (usize, [usize; 3]) {
    (voxel / (depth * height * width), [voxel / (height * width) % depth, voxel / width % height, voxel % width])
}

fn root(parents: &mut [usize], mut run: usize) -> usize {
    while parents[run] != run {
        (parents[run], run) = (parents[parents[run]], parents[run]);
    }
    run
}

/// For each of some sorted runs, the first of its plateau.
fn join(runs: &[Run], sides @ [_, height, width]: [usize; 3]) -> Vec<usize> {
    // For the run's own row and the four before it, the first run that may still touch one.
    let (mut parents, mut cursors) = (memory::collect(0..runs.len()), [0; 5]);
    for (number, run) in runs.iter().enumerate() {
        stop::poll_at(number);
        let (first, (_, [z, y, x])) = (run.first as usize, place(run.first as usize, sides));
        for ((dz, dy), cursor) in [(0, 0), (0, -1), (1, -1), (1, 0), (1, 1)].into_iter().zip(&mut cursors) {
            if z < dz || y.wrapping_add_signed(dy) >= height {
                continue;
            }
            let row = (first - x).wrapping_add_signed((dy - (dz * height) as isize) * width as isize);
            let (start, stop) = (row + x.saturating_sub(1), row + width.min(x + run.len as usize + 1));
            while runs[*cursor].first as usize + runs[*cursor].len as usize <= start {
                *cursor += 1;
            }
            for other in (*cursor..number).take_while(|&other| (runs[other].first as usize) < stop) {
                if runs[other].key == run.key {
                    let (a, b) = (root(&mut parents, other), root(&mut parents, number));
                    parents[a.max(b)] = a.min(b);
                }
            }
        }
    }
    (0..parents.len()).for_each(|run| parents[run] = parents[parents[run]]);
    parents
}

/// For each plateau that is not spoilt, the first of the voxels nearest its centroid; in raster order.
pub(super) fn points(mut runs: Vec<Run>, sides: [usize; 3]) -> Vec<Peak> {
    stop::sort_runs_by_key(&mut runs, |run| run.first);
    let firsts = join(&runs, sides);
    let mut order = memory::collect(0..runs.len());
    stop::sort_runs_by_key(&mut order, |&run| (firsts[run], run));
    let point = |plateau: &[usize]| {
        let runs =
            plateau.iter().map(|&run| (runs[run], place(runs[run].first as usize, sides).1.map(|at| at as i128)));
        let (mut count, mut sums) = (0, [0; 3]);
        for (Run { len, is_spoilt, .. }, [z, y, x]) in runs.clone() {
            let len = (is_spoilt == 0).then_some(i128::from(len))?;
            (count, sums) =
                (count + len, [sums[0] + len * z, sums[1] + len * y, sums[2] + len * x + len * (len - 1) / 2]);
        }
        let nearest = runs.map(|(Run { first, key, len, .. }, [z, y, start])| {
            let x = ((2 * sums[2] + count - 1) / (2 * count)).clamp(start, start + i128::from(len) - 1);
            // The square of the distance times the count, but for a constant.
            let far: i128 = [z, y, x].iter().zip(sums).map(|(at, sum)| at * (at * count - 2 * sum)).sum();
            (far, Peak { voxel: first as usize + (x - start) as usize, key })
        });
        nearest.min_by_key(|own| own.0).map(|own| own.1)
    };
    let mut peaks = memory::collect(order.chunk_by(|&a, &b| firsts[a] == firsts[b]).filter_map(point));
    stop::sort_runs_by_key(&mut peaks, |peak| peak.voxel);
    peaks
}

/// Leaves out each peak that has an earlier one in its window, which reaches so far and `holds` some offsets. Those two are
/// equally high.
pub(super) fn apart(
    mut peaks: Vec<Peak>,
    sides: [usize; 3],
    reach: [usize; 3],
    holds: &dyn Fn([isize; 3]) -> bool,
) -> Vec<Peak> {
    let mut counts = HashMap::<u64, usize, foldhash::fast::FixedState>::default();
    for peak in &peaks {
        memory::make_room_in(&mut counts);
        *counts.entry(peak.key).or_default() += 1;
    }
    // Those that are kept, by their frame and key and by cells that are as wide as a window.
    let (mut kept, mut number) = (HashMap::<_, Vec<[usize; 3]>, foldhash::fast::FixedState>::default(), 0);
    let cell = |at: [usize; 3]| std::array::from_fn::<_, 3, _>(|axis| at[axis] / (2 * reach[axis] + 1));
    peaks.retain(|&Peak { voxel, key }| {
        stop::poll_at((number += 16, number).1);
        if counts[&key] == 1 {
            return true;
        }
        let (frame, at) = place(voxel, sides);
        let corner = |bits: usize| {
            std::array::from_fn(|axis| (at[axis] + (bits >> axis & 1) * 2 * reach[axis]).saturating_sub(reach[axis]))
        };
        let mut near = (0..8).filter_map(|bits| kept.get(&(frame, key, cell(corner(bits))))).flatten();
        let is_alone = !near.any(|other| holds(std::array::from_fn(|axis| other[axis] as isize - at[axis] as isize)));
        if is_alone {
            memory::make_room_in(&mut kept);
            kept.entry((frame, key, cell(at))).or_default().add(at);
        }
        is_alone
    });
    peaks
}
