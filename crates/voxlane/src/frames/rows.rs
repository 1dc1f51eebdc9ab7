//! Makes a table of what a device found in some windows.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::blob::{self, Blob, Formula};
use super::peak::{self, Peak, Search};
use super::plan::{Column, Plan};
use crate::cpu::{memory, stop};
use crate::neighbours::Neighbours;
use crate::{Array, DType, Device, Element, Result, Table, in_pool};

/// The rows that one thread fills at a time.
const PIECE: usize = 4096;

/// The results of consecutive windows.
#[derive(Default)]
pub(super) struct Found {
    pub windows: usize,
    /// For each of the plan's columns, `pitch` words that begin with its dense values.
    pub values: Vec<u64>,
    pub pitch: usize,
    pub blobs: Vec<Blob>,
    pub peaks: Vec<Peak>,
    /// Each window's first blob or peak and their number; they are in any order, and may be more than are kept.
    pub spans: Vec<[u32; 2]>,
}

impl Found {
    fn span([first, count]: [u32; 2]) -> Range<usize> {
        first as usize..(first + count) as usize
    }

    /// A row for each of the peaks that are particles.
    fn rows_of_peaks(&self, search: &Search) -> Vec<Row> {
        let of_window = |near: &mut Neighbours, (window, &span): (usize, &[u32; 2])| {
            let kept = search.particles_among(&self.peaks[Self::span(span)], near);
            memory::collect((0..).zip(kept).map(|(number, own)| Row {
                window: window as u32,
                number,
                item: span[0] + own,
            }))
        };
        let windows: Vec<_> = if self.peaks.len() <= PIECE {
            let mut near = Neighbours::default();
            self.spans.iter().enumerate().map(|own| of_window(&mut near, own)).collect()
        } else {
            in_pool(|| self.spans.par_iter().enumerate().map_init(Neighbours::default, of_window).collect())
        };
        memory::concat(windows)
    }

    /// Puts the blobs in their order, and lists the rows.
    fn rows(&mut self, plan: &Plan<'_>) -> Vec<Row> {
        if let Some(search) = plan.peaks() {
            return self.rows_of_peaks(search);
        }
        let Some(asked) = plan.blobs() else {
            return memory::collect((0..self.windows as u32).map(|window| Row { window, number: 0, item: 0 }));
        };
        let mut rows = memory::with_capacity(self.blobs.len());
        for (window, &span) in (0..).zip(&self.spans) {
            let blobs = &mut self.blobs[Self::span(span)];
            stop::sort_by_key(blobs, |blob| (Reverse(asked.keep.map_or(0, |_| blob.area)), blob.rank));
            let kept = blobs.len().min(asked.keep.unwrap_or(usize::MAX)) as u32;
            rows.extend((0..kept).map(|number| Row { window, number, item: span[0] + number }));
        }
        rows
    }

    fn values<T: bytemuck::Pod>(&self, column: usize) -> &[T] {
        bytemuck::cast_slice(&self.values[column * self.pitch..][..self.pitch])
    }
}

#[derive(Clone, Copy)]
struct Row {
    /// Among those found.
    window: u32,
    /// Of the blob or peak in its window, and among those found.
    number: u32,
    item: u32,
}

fn fill<T: Element + bytemuck::Pod>(rows: &[Row], cell: impl Fn(Row) -> T + Sync) -> Result<Array> {
    let mut array = Array::zeros(T::DTYPE, &[rows.len()])?;
    let cells: &mut [T] = bytemuck::cast_slice_mut(array.as_bytes_mut());
    let piece = |(cells, rows): (&mut [T], &[Row])| cells.iter_mut().zip(rows).for_each(|(to, &row)| *to = cell(row));
    if rows.len() <= PIECE {
        piece((cells, rows));
    } else {
        cells.par_chunks_mut(PIECE).zip(rows.par_chunks(PIECE)).for_each(piece);
    }
    Ok(array)
}

/// The rows of the windows from number `first` on, which counts through all frames.
pub(super) fn table(plan: &Plan<'_>, mut found: Found, first: usize, device: Device) -> Result<Table> {
    let (rows, found, windows) = (&found.rows(plan), &found, plan.corners.len());
    let window = |row: Row| if windows == 1 { 0 } else { (first + row.window as usize) % windows };
    let (corner, blob) = (|row| plan.corners[window(row)], |row: Row| &found.blobs[row.item as usize]);
    let measured = |index: usize, column: &Column| match (column.dtype, column.axis) {
        (DType::F32, _) => fill(rows, |row| found.values::<f32>(index)[row.window as usize]),
        (DType::I64, _) => fill(rows, |row| found.values::<i64>(index)[row.window as usize]),
        (_, None) => fill(rows, |row| found.values::<f64>(index)[row.window as usize]),
        (_, Some(axis)) => fill(rows, |row| found.values::<f64>(index)[row.window as usize] + corner(row)[axis] as f64),
    };
    let of_blobs = |formula| match formula {
        Formula::Whole(cell) => fill(rows, |row| cell(blob(row), corner(row))),
        Formula::Real(cell) => fill(rows, |row| cell(blob(row), corner(row))),
        Formula::Value(cell) => fill(rows, |row| cell(blob(row))),
    };
    let peak = |row: Row| &found.peaks[row.item as usize];
    let of_peaks = |name: &str| match name {
        "y" => fill(rows, |row| corner(row)[0] as f64 + peak(row).position[0]),
        "x" => fill(rows, |row| corner(row)[1] as f64 + peak(row).position[1]),
        "mass" => fill(rows, |row| peak(row).mass),
        "size" => fill(rows, |row| peak(row).size),
        "ecc" => fill(rows, |row| peak(row).ecc),
        "signal" => fill(rows, |row| peak(row).signal),
        _ => fill(rows, |row| i64::from(row.number)),
    };
    let own = plan.columns.len();
    let column = |number: usize| {
        let (name, cells) = match number {
            0 => ("frame", fill(rows, |row| ((first + row.window as usize) / windows) as i64)),
            1 => ("window", fill(rows, |row| window(row) as i64)),
            _ if number < 2 + own => (&*plan.columns[number - 2].name, measured(number - 2, &plan.columns[number - 2])),
            _ if plan.peaks().is_some() => (peak::COLUMNS[number - 2 - own], of_peaks(peak::COLUMNS[number - 2 - own])),
            _ if number == 2 + own => ("blob", fill(rows, |row| i64::from(row.number))),
            _ => (blob::COLUMNS[number - 3 - own].0, of_blobs(blob::COLUMNS[number - 3 - own].1)),
        };
        Ok((name.to_owned(), cells?))
    };
    let listed = plan.blobs().map(|_| 1 + blob::COLUMNS.len()).or(plan.peaks().map(|_| peak::COLUMNS.len()));
    let numbers = 0..2 + own + listed.unwrap_or(0);
    let columns: Result<_> = match rows.len() {
        ..=PIECE => numbers.map(column).collect(),
        _ => in_pool(|| numbers.into_par_iter().map(column).collect()),
    };
    Ok(Table { columns: columns?, device })
}
