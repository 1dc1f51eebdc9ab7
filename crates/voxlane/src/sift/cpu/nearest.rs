//! The two nearest descriptors, by integer dot products. A vector holds a pair of values of each of several candidates.

use std::sync::{Mutex, PoisonError};

use fearless_simd::prelude::*;

use crate::Result;
use crate::cpu::{Aligned, Level, memory, vectorized};
use crate::run::Session;
use crate::sift::matching::Nearest;

/// The candidates of a panel, the queries of a task, and those that share each load.
const PANEL: usize = 32;
const TASK: usize = 48;
const ROWS: usize = 4;
/// The candidates that are laid out at a time, in 33 MiB.
const PART: usize = 1 << 17;
/// Beyond any distance.
const FAR: i32 = 1 << 30;

fn pairs(descriptor: &[u8; 128]) -> [i32; 64] {
    std::array::from_fn(|pair| i32::from(descriptor[2 * pair]) | i32::from(descriptor[2 * pair + 1]) << 16)
}

fn square(descriptor: &[u8; 128]) -> i32 {
    descriptor.iter().map(|&value| i32::from(value).pow(2)).sum()
}

pub(in crate::sift) fn nearest(
    session: &Session<'_>,
    level: Level,
    queries: &[[u8; 128]],
    candidates: &[[u8; 128]],
) -> Result<Vec<Nearest>> {
    let found = Mutex::new(memory::filled(Nearest { index: 0, least: u32::MAX, second: u32::MAX }, queries.len()));
    for (first, part) in (0..).step_by(PART).zip(candidates.chunks(PART)) {
        let panels = panels(part);
        let task = |(): &mut (), task: usize| {
            let own = &queries[task * TASK..queries.len().min((task + 1) * TASK)];
            let nearest = vectorized!(level, simd => search(simd, own, &panels));
            for (known, new) in
                found.lock().unwrap_or_else(PoisonError::into_inner)[task * TASK..].iter_mut().zip(nearest)
            {
                let index = if new.least < known.least { first as u32 + new.index } else { known.index };
                let second = known.least.max(new.least).min(known.second).min(new.second);
                *known = Nearest { index, least: known.least.min(new.least), second };
            }
            let before = |count: usize| own.len() * count / candidates.len();
            session.monitor.advance(before(first + part.len()) - before(first));
            Ok(())
        };
        session.share(queries.len().div_ceil(TASK), 0, || (), task)?;
    }
    Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// A panel has a row for each pair, and one for the squared lengths.
fn panels(candidates: &[[u8; 128]]) -> Aligned<i32> {
    let mut panels = Aligned::<i32>::zeros(candidates.len().div_ceil(PANEL) * 65 * PANEL);
    for (panel, own) in panels.chunks_mut(65 * PANEL).zip(candidates.chunks(PANEL)) {
        panel[64 * PANEL..].fill(FAR);
        for (column, candidate) in own.iter().enumerate() {
            let values = pairs(candidate).into_iter().chain([square(candidate)]);
            panel[column..].iter_mut().step_by(PANEL).zip(values).for_each(|(to, value)| *to = value);
        }
    }
    panels
}

#[inline(always)]
fn search<S: Simd>(simd: S, queries: &[[u8; 128]], panels: &[i32]) -> Vec<Nearest> {
    let (lanes, far, mut rows) = (S::i32s::LEN, S::i32s::splat(simd, FAR), [[0; 64]; TASK]);
    rows.iter_mut().zip(queries).for_each(|(row, query)| *row = pairs(query));
    // For each query and lane: the least distance, its candidate and the second least, less the query's own square.
    let (mut states, counting) = ([[far; 3]; TASK], S::i32s::from_fn(simd, |lane| lane as i32));
    for (number, panel) in panels.as_chunks::<PANEL>().0.as_chunks::<65>().0.iter().enumerate() {
        let groups = rows.as_chunks::<ROWS>().0.iter().zip(states.as_chunks_mut::<ROWS>().0);
        for (rows, states) in groups.take(queries.len().div_ceil(ROWS)) {
            for column in (0..PANEL).step_by(2 * lanes) {
                let mut dots = [[S::i32s::splat(simd, 0); 2]; ROWS];
                for (pair, values) in panel[..64].iter().enumerate() {
                    let first: S::i16s = S::i32s::from_slice(simd, &values[column..][..lanes]).bitcast();
                    let second: S::i16s = S::i32s::from_slice(simd, &values[column + lanes..][..lanes]).bitcast();
                    for (dots, row) in dots.iter_mut().zip(rows) {
                        let query: S::i16s = S::i32s::splat(simd, row[pair]).bitcast();
                        *dots =
                            [dots[0] + first.pairwise_dot_product(query), dots[1] + second.pairwise_dot_product(query)];
                    }
                }
                for (dots, [least, index, second]) in dots.into_iter().zip(&mut *states) {
                    for (dot, column) in dots.into_iter().zip([column, column + lanes]) {
                        let own = S::i32s::from_slice(simd, &panel[64][column..][..lanes]) - dot - dot;
                        *index = own.simd_lt(*least).select(counting + (number * PANEL + column) as i32, *index);
                        (*least, *second) = (own.min(*least), own.max(*least).min(*second));
                    }
                }
            }
        }
    }
    let nearest = |([least, index, second], query): (&[S::i32s; 3], _)| {
        let best = (0..lanes).min_by_key(|&lane| (least[lane], index[lane])).unwrap_or(0);
        let next = (0..lanes).map(|lane| if lane == best { second[lane] } else { least[lane] }).min().unwrap_or(FAR);
        let distance = |own: i32| if own == FAR { u32::MAX } else { (own + square(query)) as u32 };
        Nearest { index: index[best] as u32, least: distance(least[best]), second: distance(next) }
    };
    states.iter().zip(queries).map(nearest).collect()
}
