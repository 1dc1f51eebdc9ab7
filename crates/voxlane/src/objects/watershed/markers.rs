//! The markers of a watershed.

use std::ops::Range;

use crate::array::{Indices, flat_steps, pick, shape_text};
use crate::cpu::{Grow, catching, memory, stop};
use crate::cuda::mirrored;
use crate::objects::Framing;
use crate::run::Resident;
use crate::{Array, Error, Result, Scalar, Table};

mirrored! {
    /// A marked voxel.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Seed {
        pub voxel: usize,
        pub label: i64,
    }
}

/// Those of a block.
pub(super) enum Markers<'a> {
    Labels(&'a Resident<'a>),
    /// Within it, and in raster order.
    Seeds(Vec<Seed>),
}

/// The error for a value of the markers.
pub(super) fn no_label(value: Scalar) -> Error {
    Error::argument("markers", format!("they hold {value}, which is no label; give whole numbers that fit int32"))
}

/// Of sorted seeds, those among some voxels, counted from the first of those.
pub(super) fn within(seeds: &[Seed], voxels: Range<usize>) -> Vec<Seed> {
    let [first, stop] = [voxels.start, voxels.end].map(|end| seeds.partition_point(|seed| seed.voxel < end));
    memory::collect(seeds[first..stop].iter().map(|&seed| Seed { voxel: seed.voxel - voxels.start, ..seed }))
}

fn numbers(column: &Array) -> Vec<f64> {
    let mut values = memory::zeros(column.shape()[0]);
    // SAFETY: the column is a dense list of so many elements.
    unsafe {
        crate::cpu::floats::read(
            column.dtype(),
            column.as_bytes().as_ptr(),
            column.dtype().size() as isize,
            &mut values,
        )
    };
    values
}

/// The seeds of a table, in raster order. Of several at one voxel, the first counts.
pub(super) fn of_points(points: &Table, framing: &Framing) -> Result<Vec<Seed>> {
    let (meta, (leading, frame), shape) = (framing.image.meta(), framing.split(), &framing.image.shape);
    let along = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| (meta.name(axis), shape[axis])));
    let frames = Indices(pick(shape, leading)).len();
    let counted = match along(leading) {
        named if named.iter().all(|(name, _)| points.column(name).is_some()) && !named.is_empty() => named,
        _ if frames == 1 && points.column("frame").is_none() => Vec::new(),
        _ => vec![("frame".into(), frames)],
    };
    let (names, lens): (Vec<String>, Vec<usize>) = counted.into_iter().chain(along(frame)).unzip();
    let column = |name: &String| {
        let problem = || format!("the table has no column {name}; give it {}, as peaks does", names.join(", "));
        points.column(name).map(numbers).ok_or_else(|| Error::argument("markers", problem()))
    };
    if let Some(other) = ["z", "y", "x"]
        .iter()
        .find(|name| points.column(name).is_some() && !(0..shape.len()).any(|axis| meta.name(axis) == **name))
    {
        return Err(Error::argument(
            "markers",
            format!("the table has a column {other}, but the image has no such axis; leave it out"),
        ));
    }
    catching(|| {
        let (columns, labels) =
            (names.iter().map(column).collect::<Result<Vec<_>>>()?, points.column("label").map(numbers));
        let (steps, voxels) = (flat_steps(&lens), pick(shape, frame).iter().product::<usize>());
        let (mut seeds, mut counts) = (Vec::new(), memory::zeros::<i32>(frames));
        for row in 0..points.len() {
            stop::poll_at(row);
            let at = columns.iter().map(|column| (column[row] + 0.5).floor());
            if !at.clone().zip(&lens).all(|(at, &len)| at >= 0.0 && at < len as f64) {
                let place = Vec::from_iter(
                    names.iter().zip(&columns).map(|(name, column)| format!("{name} = {}", column[row])),
                );
                let problem = format!("row {row} has {}, outside the image's {}", place.join(", "), shape_text(&lens));
                return Err(Error::argument(
                    "markers",
                    format!("{problem}; give indices of voxels, or leave the row out"),
                ));
            }
            let voxel: usize = at.zip(&steps).map(|(at, step)| at as usize * step).sum();
            counts[voxel / voxels] += 1;
            let label = labels.as_ref().map_or(counts[voxel / voxels].into(), |labels| labels[row]);
            if f64::from(label as i32) != label {
                return Err(no_label(Scalar::Float(label)));
            }
            seeds.add((Seed { voxel, label: label as i64 }, row));
        }
        seeds.retain(|(seed, _)| seed.label != 0);
        stop::sort_runs_by_key(&mut seeds, |&(seed, row)| (seed.voxel, row));
        seeds.dedup_by_key(|(seed, _)| seed.voxel);
        Ok(memory::collect(seeds.into_iter().map(|(seed, _)| seed)))
    })
}
