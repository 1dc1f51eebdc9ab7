//! Beads that drift, vanish and have neighbours.

use super::steps;
use super::tracks::{assert_near, positions};
use crate::{Array, BeadCalibration, Beads, Loss, Options, Table, View, simulate_beads};

const NOWHERE: [f64; 3] = [-999.0, -999.0, 3.0];
const UNKNOWN: [f64; 3] = [f64::NAN; 3];

fn film(size: [usize; 2], places: &[[[f64; 3]; 2]]) -> Array {
    let places = View::from_slice(places.as_flattened().as_flattened(), &[places.len(), 2, 3]).unwrap();
    simulate_beads(size, &places, Some(2000.0), 3).unwrap()
}

fn reasons(table: &Table) -> &[u8] {
    table.column("reason").unwrap().as_slice().unwrap()
}

pub(super) fn windows_follow_alike_in_any_batches(backends: &[Options<'_>]) {
    let place = |t: f64| [[30.0 + 0.3 * t, 30.0 + 2.1 * t, 2.0], [100.0 - 0.2 * t, 150.0 - 1.3 * t, 2.4]];
    let mut places = Vec::from_iter(steps(0.0, 1.0, 60).into_iter().map(place));
    places[20..27].iter_mut().for_each(|frame| frame[0] = NOWHERE);
    let frames = film([130, 190], &places);
    let flat = |&place: &[f64; 3]| if place == NOWHERE { UNKNOWN } else { [place[0], place[1], f64::NAN] };
    let truth = Vec::from_iter(places.as_flattened().iter().map(flat));
    let beads = Beads::new(&[[30.0, 30.0], [100.0, 150.0]], 48).follow(true);
    let bits = |table: &Table| format!("{:?} {:?}", positions(table), reasons(table));
    for &options in backends {
        let table = beads.run(&frames, options).unwrap();
        assert_near(&table, &truth, 0.05, 0.0);
        assert_eq!(reasons(&table)[40..42], [Loss::Absent as u8, 0]);
        assert_eq!(bits(&beads.run(&frames, options.threads(1).memory(50_000)).unwrap()), bits(&table));
        let mut live = beads.live().unwrap();
        let push = |frame| live.push(&frames.view().slice(&[frame, 0, 0], &[1, 130, 190]), options).unwrap();
        let joined = Table::join((0..60).map(push).collect()).unwrap();
        assert_eq!(bits(&joined), bits(&table));
        assert_eq!(joined.column("frame").unwrap().as_bytes(), table.column("frame").unwrap().as_bytes());
    }
}

pub(super) fn neighbours_are_told_apart(backends: &[Options<'_>]) {
    // Twins are symmetric about the point between them.
    for [down, across] in [[0.0, 30.0], [24.0, -24.0], [-36.0, 5.0]] {
        let (own, other) = ([70.3, 69.6, 1.5], [70.3 + down, 69.6 + across, 1.5]);
        let frames = film([140, 140], &[[own, other], [NOWHERE, other], [own, other], [own, NOWHERE]]);
        let found = [own[0], own[1], f64::NAN];
        for &options in backends {
            let table = Beads::new(&[[72.0, 73.0]], 128).run(&frames, options).unwrap();
            assert_near(&table, &[found, UNKNOWN, found, found], 0.1, 0.0);
            assert_eq!(reasons(&table), [0, Loss::Neighbour as u8, 0, 0]);
        }
    }
}

pub(super) fn each_bead_has_its_own_depths(backends: &[Options<'_>]) {
    let pair = |z: f64, drift: f64| [[30.0, 30.0 + drift, z], [30.0, 100.0 + drift, z + 0.5]];
    let (centers, depths) = ([[30.0, 30.0], [30.0, 100.0]], steps(1.5, 0.1, 16));
    let stack = film([60, 130], &Vec::from_iter(depths.iter().map(|&z| pair(z, 0.0))));
    let beads =
        Beads::new(&centers, 48).calibrations(BeadCalibration::of_beads(&stack, &depths, &centers, 48).unwrap());
    let frames = film([60, 130], &[pair(2.03, 0.0), pair(2.46, 1.5)]);
    let start = [[30.0, 30.0, 2.03], [30.0, 100.0, 2.03]];
    for &options in backends {
        let truth = [start, [[30.0, 31.5, 2.46], [30.0, 101.5, 2.46]]];
        assert_near(&beads.run(&frames, options).unwrap(), truth.as_flattened(), 0.05, 0.02);
        let steady = beads.clone().reference(1).run(&frames, options).unwrap();
        assert_near(&steady, [start; 2].as_flattened(), 0.07, 0.03);
    }
}
