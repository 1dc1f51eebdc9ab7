//! Links against a search through all pairings.

use fastrand::Rng;

use super::Link;
use crate::testing::{for_seeds, pick};
use crate::{Array, Error, Table};

fn table(names: &[&str], rows: &[Vec<f64>]) -> Table {
    let column = |(place, name): (usize, &&str)| {
        let values = Vec::from_iter(rows.iter().map(|row| row[place]));
        (name.to_string(), Array::from_slice(&values, &[rows.len()]).unwrap())
    };
    Table::new(names.iter().enumerate().map(column).collect()).unwrap()
}

fn particles(link: &Link, table: &Table) -> Vec<i64> {
    link.run(table).unwrap().as_slice().unwrap().to_vec()
}

/// The least cost of giving each track a position of its own, or none at a cost of 1.
fn least_cost(costs: &[Vec<f64>], used: u32) -> f64 {
    let Some((own, rest)) = costs.split_first() else { return 0.0 };
    let open = own.iter().enumerate().filter(|&(position, &cost)| cost <= 1.0 && used >> position & 1 == 0);
    open.map(|(position, cost)| cost + least_cost(rest, used | 1 << position))
        .fold(1.0 + least_cost(rest, used), f64::min)
}

#[test]
fn every_frame_is_linked_at_the_least_cost() {
    for_seeds(0, 300, |seed| {
        let random = &mut Rng::with_seed(seed);
        let (axes, gap) = (random.usize(2..=3), random.u64(..3));
        let distances = Vec::from_iter((0..axes).map(|_| pick(random, &[1.0, 2.0, 4.0])));
        let (origin, step) = (pick(random, &[0.0, -2.0, 1e6]), pick(random, &[1.0, 1.0 / 1024.0]));
        let (mut rows, mut frame) = (Vec::new(), -3.0);
        for _ in 0..8 {
            frame += pick(random, &[1.0, 1.0, 1.0, 2.0]);
            for _ in 0..random.usize(..7) {
                let position = (0..axes).map(|_| origin + (random.f64() * 4.0 / step).floor() * step);
                rows.push([frame].into_iter().chain(position).collect::<Vec<_>>());
            }
        }
        let names = [&["frame"], &["z", "y", "x"][3 - axes..]].concat();
        let link = Link::new(&distances).gap(gap);
        let found = particles(&link, &table(&names, &rows));

        let cost =
            |a: &[f64], b: &[f64]| (0..axes).map(|i| ((a[1 + i] - b[1 + i]) / distances[i]).powi(2)).sum::<f64>();
        let (mut linker, mut last_rows, mut done) = (link.start(), Vec::<Vec<f64>>::new(), 0);
        for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
            let found = &found[done..][..rows.len()];
            assert_eq!(linker.push(&table(&names, rows)).unwrap().as_slice::<i64>().unwrap(), found, "seed {seed}");
            let is_open = |last: &Vec<f64>| rows[0][0] - last[0] <= gap as f64 + 1.0;
            let costs = |last: &Vec<f64>| rows.iter().map(|row| cost(last, row)).collect();
            let costs = Vec::from_iter(last_rows.iter().filter(|last| is_open(last)).map(costs));
            let mut total = costs.len() as f64;
            for (row, &particle) in rows.iter().zip(found) {
                if let Some(last) = last_rows.get_mut(particle as usize) {
                    assert!(is_open(last) && last[0] < row[0] && cost(last, row) <= 1.0, "seed {seed}");
                    total += cost(last, row) - 1.0;
                    last.clone_from(row);
                } else {
                    assert_eq!(particle as usize, last_rows.len(), "seed {seed}");
                    last_rows.push(row.clone());
                }
            }
            assert!((total - least_cost(&costs, 0)).abs() < 1e-7, "seed {seed}");
            done += rows.len();
        }
    });
}

#[test]
fn rows_may_be_in_any_order_or_without_a_position() {
    let rows = [[2.0, 0.0, 2.0], [1.0, f64::NAN, 1.0], [0.0, 0.0, 0.0], [0.0, 1e300, 9.0], [1.0, 1e300, 9.5]];
    let rows = table(&["Frame", "Y [nm]", "X (nm)"], &rows.map(Vec::from));
    assert_eq!(particles(&Link::new(&[2.0]).gap(1), &rows), [0, -1, 0, 1, 1]);
    assert_eq!(particles(&Link::new(&[2.0]), &rows), [2, -1, 0, 1, 1]);
}

#[test]
fn channels_are_never_joined() {
    let rows = Vec::from_iter((0..6).map(|frame| [frame, frame / 2, frame % 2, 5, 5].map(f64::from).to_vec()));
    assert_eq!(particles(&Link::new(&[1.0]), &table(&["frame", "t", "c", "y", "x"], &rows)), [0, 1, 0, 1, 0, 1]);
    let wells = table(&["frame", "t", "well", "y", "x"], &rows);
    assert!(matches!(Link::new(&[1.0]).run(&wells), Err(Error::Argument { name: "time", .. })));
    assert_eq!(
        particles(&Link::new(&[1.0]).time(Some("t".into())).by(Some(vec!["well".into()])), &wells),
        [0, 1, 0, 1, 0, 1]
    );
}

#[test]
fn wrong_arguments_are_named() {
    let rows = table(&["frame", "y", "x", "seconds"], &[vec![0.0, 1.0, 1.0, 0.5]]);
    let crowd =
        table(&["frame", "y", "x"], &Vec::from_iter((0..4000).map(|row| vec![f64::from(row / 2000), 1.0, 1.0])));
    let link = || Link::new(&[1.0]);
    let cases = [
        ("max_distance", Link::new(&[0.0]), &rows),
        ("max_distance", Link::new(&[f64::NAN]), &rows),
        ("max_distance", Link::new(&[1.0; 3]), &rows),
        ("max_distance", link(), &crowd),
        ("columns", link().columns(Some(vec!["row".into()])), &rows),
        ("columns", link().columns(Some(Vec::new())), &rows),
        ("time", link().time(Some("seconds".into())), &rows),
        ("by", link().by(Some(vec!["well".into()])), &rows),
    ];
    for (expected, link, table) in cases {
        let outcome = link.run(table);
        assert!(matches!(&outcome, Err(Error::Argument { name, .. }) if *name == expected), "{expected}: {outcome:?}");
    }
    let mut linker = link().start();
    linker.push(&rows).unwrap();
    assert!(matches!(linker.push(&rows), Err(Error::Argument { name: "table", .. })));
}
