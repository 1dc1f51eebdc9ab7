//! Designs `order_planes.cu`, which selects quantiles on bit planes.

use std::collections::BTreeMap;

use super::design::{Design, Request};
use crate::cuda::BITS_HEADER;
use crate::local::footprint::Footprint;

/// The most words that a thread keeps in registers: its candidates, and as much of a plane as there is room for.
const MOST_WORDS: usize = 210;
/// With more candidates than this, reading a plane twice costs more than sharing the window among more threads.
const ROOMY_WORDS: usize = 150;
/// The most threads that share a window, and the most of a block that can each have all registers.
const MOST_SPLIT: usize = 16;
const MOST_THREADS: usize = 256;

/// A window's voxels in words of 32, for `split` threads that share it.
struct Words {
    split: usize,
    /// The z and y of each row of the cross-section, as they are packed. Those that only fill a word are in no window.
    rows: Vec<[usize; 2]>,
    /// By a thread's word of the cross-section and by x, the voxels for each of the threads.
    voxels: BTreeMap<[usize; 2], Vec<u32>>,
}

/// The rows of the cross-section with the x of their voxels. With the longest first, nested ones are prefixes.
fn sorted_rows(footprint: &Footprint) -> Vec<([usize; 2], Vec<usize>)> {
    let mut rows = BTreeMap::<[usize; 2], Vec<usize>>::new();
    footprint.runs.iter().for_each(|run| rows.entry([run.z, run.y]).or_default().extend(run.x..run.x + run.len));
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, xs)| std::cmp::Reverse(xs.len()));
    rows
}

impl Words {
    /// Deals the rows to the threads in turn.
    fn new(sorted: &[([usize; 2], Vec<usize>)], split: usize) -> Self {
        let mut rows = vec![sorted[sorted.len() - 1].0; sorted.len().next_multiple_of(32 * split)];
        let mut voxels = BTreeMap::new();
        for (i, (row, xs)) in sorted.iter().enumerate() {
            let (part, word, bit) = (i % split, i / split / 32, i / split % 32);
            rows[32 * (word * split + part) + bit] = *row;
            xs.iter().for_each(|&x| voxels.entry([word, x]).or_insert_with(|| vec![0; split])[part] |= 1 << bit);
        }
        Self { split, rows, voxels }
    }

    /// The distance between the words of a column, at which the threads of a warp read different banks.
    fn pitch(&self, columns: usize) -> usize {
        let windows = 32 / self.split;
        if self.split == 1 { columns } else { (columns.div_ceil(windows) | 1) * windows }
    }

    /// The rows, and then the place and the voxels of every word; padded with entries that select nothing.
    fn table(&self, pitch: usize) -> Vec<i32> {
        let mut table = Vec::from_iter(self.rows.iter().flatten().map(|&at| at as i32));
        for ([word, x], voxels) in &self.voxels {
            let entry = |part: usize| [((word * self.split + part) * pitch + x) as i32, voxels[part] as i32];
            table.extend((0..self.split).flat_map(entry));
        }
        table.resize(table.len().next_multiple_of(64), 0);
        table
    }

    /// Each has its voxels if they are the same for all threads, and else 0.
    fn steps(&self) -> Vec<(&'static str, Vec<i64>)> {
        let step = |(i, (&[word, x], voxels)): (usize, (&[usize; 2], &Vec<u32>))| {
            let common = if voxels.iter().all(|&own| own == voxels[0]) { voxels[0] } else { 0 };
            ("WORD", vec![i as i64, word as i64, x as i64, common.into()])
        };
        self.voxels.iter().enumerate().map(step).collect()
    }
}

/// None if the window outgrows the registers or the shared memory.
pub(super) fn design(request: &Request) -> Option<Design> {
    let suffices = |split: &usize| request.footprint.count <= 32 * split * MOST_WORDS;
    let rows = suffices(&MOST_SPLIT).then(|| sorted_rows(&request.footprint))?;
    let splits = (0..=MOST_SPLIT.ilog2()).map(|power| 1 << power).filter(suffices);
    let mut choices = Vec::from_iter(splits.map(|split| Words::new(&rows, split)));
    choices.retain(|words| words.voxels.len() <= MOST_WORDS);
    // More threads leave more bits of their words unused.
    choices
        .sort_by_key(|words| words.split * words.voxels.len() * if words.voxels.len() > ROOMY_WORDS { 3 } else { 2 });
    choices.iter().find_map(|words| fitted(request, words))
}

fn fitted(request: &Request, words: &Words) -> Option<Design> {
    let (split, section, count) = (words.split, words.rows.len() / 32, words.voxels.len());
    let pitch = |tile: usize| words.pitch(tile + request.footprint.size[2] - 1);
    let offsets = 8 * (32 * section * (1 + usize::from(request.mask.is_some())) + 4);
    let shared = |&(bits, tile): &(usize, usize)| {
        let planes = bits + 1 + usize::from(request.propagate);
        offsets + 4 * section * (planes * pitch(tile) + 1) + (8 * tile + 32) * split
    };
    // The planes of a stage and the windows of a block; wide stages only while several blocks fit at once.
    let fits = |choice @ &(bits, tile): &(usize, usize)| {
        let room = if bits > 16 { request.limits.shared / 4 } else { request.limits.shared };
        let has_threads = tile * split <= MOST_THREADS && (tile >= 32 || split == MOST_SPLIT);
        bits <= 8 * request.key_bytes() && tile <= request.extent[2] && shared(choice) <= room && has_threads
    };
    let choices = [(32, 128), (32, 64), (16, 128), (16, 64), (16, 32), (8, 128), (8, 64), (8, 32), (16, 16), (8, 16)];
    let choice @ (bits, tile) = choices.into_iter().find(fits)?;

    let mut config = super::order::config(request);
    config.set("BITS", bits).set("SPLIT", split).set("PITCH", pitch(tile)).set("KEPT_WORDS", MOST_WORDS - count);
    config.set("ADDERS", if count > 16 { count / 3 } else { 0 });
    // Where shared memory allows few blocks, the compiler may as well give them all registers.
    config.flag("LEAST_BLOCKS", request.limits.shared / shared(&choice) <= 2);
    config.set("FEW", if split > 4 { 0 } else { (count / 3).min(32 / split) });
    config.set("SECTION_WORDS", section).set("WINDOW_WORDS", count).steps("WORD_STEPS", &words.steps());
    let file = ("order_planes.cu", include_str!("order_planes.cu"));
    let mut design = request.build(file, config, [1, 1, tile], tile * split);
    design.program.files.push(BITS_HEADER);
    design.program.shared = shared(&choice);
    Some(Design { table: words.table(pitch(tile)), ..design })
}
