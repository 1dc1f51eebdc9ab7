//! What each job means, as plainly as it can be said. NaN stands for a voxel that takes no part.

use super::scene::Scene;

/// The components of `is_linked` voxels that are `inside`, in the order of their first.
pub(super) fn components(
    scene: Scene,
    offsets: &[[isize; 3]],
    inside: impl Fn(usize) -> bool,
    is_linked: impl Fn(usize, usize) -> bool,
) -> Vec<Vec<usize>> {
    let (mut is_seen, mut all) = (vec![false; scene.frames * scene.voxels()], Vec::new());
    for first in (0..is_seen.len()).filter(|&voxel| inside(voxel)) {
        let (mut own, mut next) = (Vec::from_iter((!std::mem::replace(&mut is_seen[first], true)).then_some(first)), 0);
        while let Some(&voxel) = own.get(next) {
            let linked = offsets
                .iter()
                .filter_map(|&offset| scene.moved(voxel, offset))
                .filter(|&other| inside(other) && is_linked(voxel, other));
            own.extend(linked.filter(|&other| !std::mem::replace(&mut is_seen[other], true)));
            next += 1;
        }
        all.extend((!own.is_empty()).then_some(own));
    }
    all
}

pub(super) fn labels(
    scene: Scene,
    values: &[f64],
    offsets: &[[isize; 3]],
    is_binary: bool,
    min_size: usize,
) -> Vec<f64> {
    let (mut labels, mut counts) = (vec![0.0; values.len()], vec![0.0; scene.frames]);
    let all = components(scene, offsets, |voxel| values[voxel].abs() > 0.0, |a, b| is_binary || values[a] == values[b]);
    for own in all.iter().filter(|own| own.len() >= min_size) {
        counts[own[0] / scene.voxels()] += 1.0;
        own.iter().for_each(|&voxel| labels[voxel] = counts[voxel / scene.voxels()]);
    }
    labels
}

pub(super) fn length(offset: [isize; 3], spacing: [f64; 3]) -> f64 {
    (0..3).map(|axis| (offset[axis] as f64 * spacing[axis]).powi(2)).sum::<f64>().sqrt()
}

pub(super) fn distances(scene: Scene, values: &[f64], spacing: [f64; 3]) -> Vec<f64> {
    let of_frame = |frame: &[f64]| {
        let outside =
            Vec::from_iter((0..frame.len()).filter(|&voxel| frame[voxel] == 0.0).map(|voxel| scene.place(voxel)));
        let nearest = |at: [isize; 3]| {
            outside
                .iter()
                .map(|own| length([0, 1, 2].map(|axis| own[axis] - at[axis]), spacing))
                .fold(f64::INFINITY, f64::min)
        };
        Vec::from_iter(
            (0..frame.len()).map(|voxel| if frame[voxel] == 0.0 { 0.0 } else { nearest(scene.place(voxel)) }),
        )
    };
    values.chunks(scene.voxels()).flat_map(of_frame).collect()
}

/// The offsets up to `reach` along each axis that are `wanted`, in raster order.
pub(super) fn offsets(reach: isize, wanted: impl Fn([isize; 3]) -> bool) -> Vec<[isize; 3]> {
    let all =
        (-reach..=reach).flat_map(|z| (-reach..=reach).flat_map(move |y| (-reach..=reach).map(move |x| [z, y, x])));
    all.filter(|&offset| offset != [0; 3] && wanted(offset)).collect()
}

/// Their voxels.
pub(super) fn peaks(scene: Scene, values: &[f64], window: &[[isize; 3]], above: Option<f64>) -> Vec<usize> {
    let touching = offsets(1, |_| true);
    let floors = Vec::from_iter(
        values.chunks(scene.voxels()).map(|frame| above.unwrap_or(frame.iter().copied().fold(f64::INFINITY, f64::min))),
    );
    let plateaus = components(
        scene,
        &touching,
        |voxel| values[voxel] > floors[voxel / scene.voxels()],
        |a, b| values[a] == values[b],
    );
    let is_top = |&voxel: &usize| {
        !window
            .iter()
            .chain(&touching)
            .filter_map(|&offset| scene.moved(voxel, offset))
            .any(|other| values[other] > values[voxel])
    };
    let point = |plateau: &Vec<usize>| {
        let sums = plateau
            .iter()
            .map(|&voxel| scene.place(voxel))
            .fold([0; 3], |sums, at| [0, 1, 2].map(|axis| sums[axis] + at[axis]));
        let far = |voxel: usize| {
            (0..3).map(|axis| (scene.place(voxel)[axis] * plateau.len() as isize - sums[axis]).pow(2)).sum::<isize>()
        };
        plateau.iter().copied().min_by_key(|&voxel| (far(voxel), voxel)).unwrap()
    };
    let (mut points, mut kept) =
        (Vec::from_iter(plateaus.iter().filter(|own| own.iter().all(is_top)).map(point)), Vec::new());
    points.sort_unstable();
    for point in points {
        let is_alone = window
            .iter()
            .filter_map(|&offset| scene.moved(point, offset))
            .all(|other| kept.binary_search(&other).is_err());
        kept.extend(is_alone.then_some(point));
    }
    kept
}

pub(super) fn basins(scene: Scene, values: &[f64], markers: &[f64], offsets: &[[isize; 3]]) -> Vec<f64> {
    let is_marked = |voxel: usize| markers[voxel] != 0.0 && !values[voxel].is_nan();
    // The level and the steps at which the water comes.
    let mut costs = Vec::from_iter((0..values.len()).map(|voxel| is_marked(voxel).then_some((values[voxel], 0))));
    let earliest = |costs: &[Option<(f64, u32)>], voxel: usize| {
        let reached = offsets
            .iter()
            .filter_map(|&offset| scene.moved(voxel, offset))
            .filter_map(|other| Some((costs[other]?, other)));
        reached.min_by(|a, b| a.partial_cmp(b).unwrap())
    };
    let free = Vec::from_iter((0..values.len()).filter(|&voxel| !is_marked(voxel) && !values[voxel].is_nan()));
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &voxel in free.iter().chain(free.iter().rev()) {
            let cost = earliest(&costs, voxel)
                .map(|((level, steps), _)| if values[voxel] > level { (values[voxel], 0) } else { (level, steps + 1) });
            has_changed |= std::mem::replace(&mut costs[voxel], cost) != cost;
        }
    }
    let mut labels = Vec::from_iter((0..values.len()).map(|voxel| if is_marked(voxel) { markers[voxel] } else { 0.0 }));
    let mut reached = Vec::from_iter(free.into_iter().filter(|&voxel| costs[voxel].is_some()));
    reached.sort_by(|&a, &b| costs[a].partial_cmp(&costs[b]).unwrap());
    reached.into_iter().for_each(|voxel| labels[voxel] = labels[earliest(&costs, voxel).unwrap().1]);
    labels
}
