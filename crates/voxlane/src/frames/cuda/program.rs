//! Turns a plan into the lists of steps that specialise `chain.cu`. Values are parameters, so changing one compiles
//! nothing.

use super::ChainLaunch;
use super::layout::Layout;
use crate::beads::measure::HEADER;
use crate::code::include_pixels;
use crate::cuda::{Config, Mirrored, Program};
use crate::frames::blob::Blob;
use crate::frames::peak::Peak;
use crate::frames::plan::{Cutoff, Filter, Op, Plan, Point};
use crate::gaussian::headroom;
use crate::{DType, Result, group};

/// A kernel picks up to this many of the largest blobs, a round each. For more, it lists all and the host picks.
const MOST_PICKED: usize = 8;

/// What a word of the kernel's parameter holds.
pub(super) enum Word {
    Number(u64),
    /// The address of a copy of these.
    Floats(Vec<f32>),
    Counts(Vec<u32>),
    /// The address of this one of the plan's images.
    Image(usize),
    /// The address of the job that writes the statistics.
    Stats,
}

/// The kernel of a plan, and what it is to be given.
pub(super) struct Fused {
    pub program: Program,
    pub numbers: Vec<f32>,
    pub words: Vec<Word>,
}

/// How many blobs of a window the kernel keeps, or 0 for all.
pub(super) fn picked(plan: &Plan<'_>) -> usize {
    plan.blobs().and_then(|blobs| blobs.keep).filter(|&keep| keep <= MOST_PICKED).unwrap_or(0)
}

/// The index of the first operation after which the window is no longer the input's.
pub(super) fn first_change(plan: &Plan<'_>) -> usize {
    let changes =
        |op: &Op<'_>| matches!(op, Op::Image(filter, points) if !matches!((filter, &points[..]), (Filter::Load, [])));
    plan.ops.iter().position(changes).unwrap_or(plan.ops.len())
}

#[derive(Default)]
struct Lists {
    steps: Vec<(&'static str, Vec<i64>)>,
    points: Vec<(&'static str, Vec<i64>)>,
    numbers: Vec<f32>,
    words: Vec<Word>,
    copies: i64,
}

impl Lists {
    fn number(&mut self, value: f32) -> i64 {
        self.numbers.push(value);
        self.numbers.len() as i64 - 1
    }

    fn word(&mut self, word: Word) -> i64 {
        self.words.push(word);
        self.words.len() as i64 - 1
    }

    fn cutoff(&mut self, cutoff: Option<Cutoff>) -> i64 {
        if let Some(Cutoff::Fixed(level)) = cutoff { self.number(level) } else { -1 }
    }

    fn point(&mut self, plan: &Plan<'_>, group: i64, point: Point, is_own: &[bool]) {
        let (name, arguments) = match point {
            Point::Subtract(value) => ("SUBTRACT", vec![self.number(value)]),
            Point::Divide(value) => ("DIVIDE", vec![self.number(value)]),
            Point::SubtractImage(i) => ("SUBTRACT_IMAGE", vec![self.word(Word::Image(i)), is_own[i].into()]),
            Point::DivideImage(i) => ("DIVIDE_IMAGE", vec![self.word(Word::Image(i)), is_own[i].into()]),
            Point::Scale(factor) => ("SCALE", vec![self.number(factor)]),
            Point::Abs => ("ABS", vec![]),
            Point::Invert(top) => ("INVERT", vec![self.number(top)]),
            Point::Clip(low, high) => ("CLIP", vec![self.number(low), self.number(high)]),
            Point::Keep(cutoff) => ("KEEP", vec![self.cutoff(Some(cutoff))]),
            Point::Floor(least) => ("FLOOR", vec![self.number(least)]),
            Point::Shrink => ("SHRINK", vec![]),
            Point::Restore => ("RESTORE", vec![]),
            Point::Code(i) => {
                ("PIXEL_CODE", vec![i as i64, self.word(Word::Floats(plan.pixel_codes[i].padded_parameters()))])
            }
        };
        self.points.push((name, [vec![group], arguments].concat()));
    }

    fn copy(&mut self) -> (&'static str, Vec<i64>) {
        self.copies += 1;
        ("COPY", vec![self.copies - 1])
    }

    fn step(&mut self, plan: &Plan<'_>, index: usize) {
        let group = index as i64;
        let step = match &plan.ops[index] {
            Op::Image(Filter::Load, _) => ("LOAD", vec![group]),
            Op::Image(Filter::Same, _) => ("SAME", vec![group]),
            Op::Image(Filter::Gaussian(weights), _) => {
                ("GAUSSIAN", vec![group, weights.len() as i64 - 1, self.word(Word::Floats(weights.clone()))])
            }
            Op::Image(Filter::Bandpass { weights, mean }, _) => {
                let [radius, half] = [weights, &mean.weights].map(|own| own.len() as i64 - 1);
                let [word, means] = [weights, &mean.weights].map(|own| self.word(Word::Floats(own.clone())));
                ("BANDPASS", vec![group, radius, word, half, means, self.number(mean.sum), mean.is_whole.into()])
            }
            Op::Image(Filter::Extreme { heights, is_max }, _) => {
                let word = self.word(Word::Counts(heights.clone()));
                ("EXTREME", vec![group, heights.len() as i64 - 1, (*is_max).into(), word])
            }
            Op::Otsu => ("OTSU", vec![]),
            Op::Spread(k) => ("SPREAD", vec![self.word(Word::Number(k.to_bits()))]),
            Op::Stats { .. } => ("STATS", vec![self.word(Word::Stats)]),
            Op::Centroid { column } => ("CENTROID", vec![*column as i64]),
            Op::Centre { band, column } => ("CENTRE", vec![self.number(*band), column.map_or(-1, |own| own as i64)]),
            Op::Projections { band, about_centre, column } => {
                ("PROJECTIONS", vec![self.number(*band), (*about_centre).into(), *column as i64])
            }
            Op::Radial { bins, column } => ("RADIAL", vec![*bins as i64, *column as i64]),
            Op::Code { .. } if index < first_change(plan) => return,
            Op::Code { .. } => self.copy(),
            Op::Blobs(blobs) => {
                let (level, largest) = (self.cutoff(blobs.cutoff), self.word(Word::Number(picked(plan) as u64)));
                ("BLOBS", vec![blobs.has_corners.into(), blobs.cutoff.is_some().into(), level, largest])
            }
            Op::Peaks(search) => {
                let particles = &search.particles;
                let [back, ahead] = particles.square().map(|reach| reach as i64);
                let disc = self.word(Word::Floats(search.disc.clone()));
                let percentile = self.word(Word::Number(particles.percentile.to_bits()));
                ("PEAKS", vec![particles.radius() as i64, search.has_levels.into(), disc, back, ahead, percentile])
            }
        };
        self.steps.push(step);
    }
}

impl Fused {
    /// `is_own` tells which of the plan's images differ between the windows. There is no kernel if all that the plan
    /// does is to give the input's windows to the user's functions.
    pub fn new(plan: &Plan<'_>, layout: &Layout, is_own: &[bool]) -> Result<Option<Self>> {
        let mut lists = Lists::default();
        for (index, op) in plan.ops.iter().enumerate() {
            if let Op::Image(_, points) = op {
                points.iter().for_each(|&point| lists.point(plan, index as i64, point, is_own));
            }
            lists.step(plan, index);
        }
        if plan.gives_frames() {
            let copy = lists.copy();
            lists.steps.push(copy);
        } else if lists.steps.len() == 1 {
            return Ok(None);
        }

        let (mut config, [image, spare, scratch]) = (Config::for_input(DType::F32), layout.floats);
        config.pixel(plan.dtype).set("HEIGHT", plan.size[0]).set("WIDTH", plan.size[1]).flag("ON_CHIP", layout.on_chip);
        config.set("THREADS", layout.threads).set("BLOCKS", layout.blocks).set("RESIDENT", layout.resident);
        config.set("IMAGE_FLOATS", image).set("SPARE_FLOATS", spare).set("SCRATCH_FLOATS", scratch);
        config.flag("BLURS_IN_PLACE", layout.blurs_in_place);
        config.set("ENTRIES", layout.entries).steps("POINTS", &lists.points).steps("STEPS", &lists.steps);
        let mut files = vec![
            ("chain.cu", include_str!("chain.cu")),
            ("crew.cuh", include_str!("crew.cuh")),
            ("load.cuh", include_str!("load.cuh")),
            ("filters.cuh", include_str!("filters.cuh")),
            ("levels.cuh", include_str!("levels.cuh")),
            ("otsu.cuh", include_str!("otsu.cuh")),
            ("stats.cuh", include_str!("stats.cuh")),
            ("blobs.cuh", include_str!("blobs.cuh")),
            ("peaks.cuh", include_str!("peaks.cuh")),
            HEADER,
            headroom::HEADER,
        ];
        let spec = plan.ops.iter().find_map(|op| if let Op::Stats { spec, .. } = op { Some(spec) } else { None });
        config.flag("HAS_STATS", spec.is_some());
        files.extend(spec.into_iter().flat_map(|spec| group::Embedded::configure(spec, config.mask(None))));
        let mut program = Program {
            files,
            config,
            mirrors: &[ChainLaunch::MIRROR, Blob::MIRROR, Peak::MIRROR],
            threads: layout.threads,
            shared: layout.shared(),
            user: Vec::new(),
        };
        include_pixels(&mut program, &plan.pixel_codes)?;
        Ok(Some(Self { program, numbers: lists.numbers, words: lists.words }))
    }
}
