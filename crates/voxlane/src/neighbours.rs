//! Finds the points near a place. They are sorted into cubic cells, and the cells hashed, so that neither time nor
//! memory depends on how far the points are spread.

use std::ops::ControlFlow;

use crate::cpu::Grow;

/// The reach as a share of a cell's side, and how far a search looks, which leaves room for rounding. Both are below a
/// half, so a search visits two cells along an axis, and one where all points have the coordinate 0.
const REACH: f64 = 0.49;
const SEARCHED: f64 = 0.499;

/// As z, y and x.
pub(crate) type Point = [f64; 3];

#[derive(Clone, Copy, Default)]
struct Entry {
    point: Point,
    number: u32,
    /// The hash of its cell.
    cell: u32,
}

#[derive(Default)]
pub(crate) struct Neighbours {
    reach: f64,
    /// A cell's bucket is its hash without so many low bits.
    shift: u32,
    /// Where each bucket's entries start, and where the last one's end.
    starts: Vec<u32>,
    entries: Vec<Entry>,
    unsorted: Vec<Entry>,
}

fn hash([z, y, x]: [i64; 3]) -> u32 {
    let mixed = |index: i64, factor: u64| (index as u64).wrapping_mul(factor);
    let sum = mixed(z, 0xd1b5_4a32_d192_ed03).wrapping_add(mixed(y, 0xabc9_8388_fb8f_ac03));
    (sum.wrapping_add(mixed(x, 0x8cb9_2ba7_2f3d_8dd7)) >> 32) as u32
}

impl Neighbours {
    /// Holds these finite points from now on, numbered in their order, for searches within `reach`.
    pub fn fill(&mut self, points: impl Iterator<Item = Point>, reach: f64) {
        let scale = REACH / reach;
        let entry =
            |(number, point): (u32, Point)| Entry { point, number, cell: hash(point.map(|at| (at * scale) as i64)) };
        self.unsorted.clear();
        self.unsorted.add_all((0..).zip(points).map(entry));
        let buckets = (2 * self.unsorted.len()).next_power_of_two().clamp(2, 1 << 31);
        self.reach = reach;
        self.shift = 32 - buckets.ilog2();

        self.starts.clear();
        self.starts.fit(buckets + 1, 0);
        for entry in &self.unsorted {
            self.starts[(entry.cell >> self.shift) as usize] += 1;
        }
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        self.entries.fit(self.unsorted.len(), Entry::default());
        for &entry in self.unsorted.iter().rev() {
            let start = &mut self.starts[(entry.cell >> self.shift) as usize];
            *start -= 1;
            self.entries[*start as usize] = entry;
        }
    }

    /// Calls `visit` with the number and the squared distance of each point within the reach of `place`.
    #[inline]
    pub fn near(&self, place: Point, mut visit: impl FnMut(u32, f64) -> ControlFlow<()>) -> ControlFlow<()> {
        let scaled = place.map(|at| at * (REACH / self.reach));
        let [low, high] = [-SEARCHED, SEARCHED].map(|offset| scaled.map(|at| (at + offset) as i64));
        for z in low[0]..=high[0] {
            for y in low[1]..=high[1] {
                for x in low[2]..=high[2] {
                    let cell = hash([z, y, x]);
                    let bucket = (cell >> self.shift) as usize;
                    for entry in &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize] {
                        let [dz, dy, dx] = [0, 1, 2].map(|axis| entry.point[axis] - place[axis]);
                        let squared = dz * dz + dy * dy + dx * dx;
                        if (squared <= self.reach * self.reach) & (entry.cell == cell) {
                            visit(entry.number, squared)?;
                        }
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}
