//! One core's buffers, and its way through the steps.

use super::blobs::Labeller;
use super::image::Pass;
use super::{Shared, levels, otsu, peaks};
use crate::beads::measure::{self, Scratch};
use crate::code::FrameRoom;
use crate::cpu::{Aligned, Grow};
use crate::frames::blob::Blob;
use crate::frames::peak::Peak;
use crate::frames::plan::{Cutoff, Op, Plan};
use crate::frames::windows::Windows;
use crate::group::Summarizer;
use crate::{DType, Result};

/// Room for the columns of a batch, laid out as in [`Found`](crate::frames::rows::Found).
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub address: u64,
    pub pitch: usize,
}

impl Columns {
    fn address(self, column: usize) -> u64 {
        self.address + (8 * column * self.pitch) as u64
    }

    /// Writes one window's values of the columns from `first` on.
    ///
    /// # Safety
    /// The columns must exist and have the type `T`, and no other thread may use this window's values.
    unsafe fn write<T>(self, first: usize, window: usize, values: impl IntoIterator<Item = T>) {
        for (column, value) in (first..).zip(values) {
            // SAFETY: the caller vouches for it.
            unsafe { (self.address(column) as *mut T).add(window).write(value) };
        }
    }
}

pub(super) struct Worker {
    image: Aligned<f32>,
    spare: Aligned<f32>,
    line: Vec<f32>,
    scratch: Scratch,
    summarizer: Option<Summarizer>,
    labeller: Labeller,
    code_room: FrameRoom,
    /// What it found in this batch, and for each of its windows the number, the first blob or peak and how many.
    pub blobs: Vec<Blob>,
    pub peaks: Vec<Peak>,
    pub spans: Vec<(usize, [u32; 2])>,
}

impl Worker {
    /// Roughly what one takes.
    pub fn bytes(plan: &Plan<'_>) -> usize {
        let images = |op: &Op<'_>| match op {
            Op::Stats { .. } => 6,
            Op::Blobs(_) => 2,
            Op::Peaks(_) => 1,
            _ => 0,
        };
        let histogram = if plan.ops.iter().any(|op| matches!(op, Op::Otsu)) { otsu::bytes(plan.pixels()) } else { 0 };
        histogram
            + 4 * plan.pixels() * (1 + usize::from(plan.has_filters()) + plan.ops.iter().map(images).sum::<usize>())
    }

    pub fn new(&Shared { plan, level, .. }: &Shared<'_>) -> Self {
        let summarizer = |op: &Op<'_>| match op {
            Op::Stats { spec, .. } => Some(Summarizer::new(level, spec, plan.pixels())),
            _ => None,
        };
        Self {
            image: Aligned::zeros(plan.pixels()),
            spare: Aligned::zeros(if plan.has_filters() { plan.pixels() } else { 0 }),
            line: Vec::new(),
            scratch: Scratch::default(),
            summarizer: plan.ops.iter().find_map(summarizer),
            labeller: Labeller::default(),
            code_room: FrameRoom::default(),
            blobs: Vec::new(),
            peaks: Vec::new(),
            spans: Vec::new(),
        }
    }

    /// How many blobs or peaks it holds.
    pub fn listed(&self) -> usize {
        self.blobs.len() + self.peaks.len()
    }

    /// Takes the window with this number through the chain.
    ///
    /// # Safety
    /// It must be readable, and its output and its values of the plan's `columns` writable by this thread alone.
    pub unsafe fn take(
        &mut self,
        shared: &Shared<'_>,
        windows: Windows<'_>,
        number: usize,
        columns: Columns,
    ) -> Result<()> {
        let (plan, level, size) = (shared.plan, shared.level, shared.plan.size);
        let (mut cutoff, mut centre, mut functions) = (0.0, [f32::NAN; 2], shared.frame_functions.iter());
        // SAFETY: the plan made a real column for each value, and the caller vouches for the rest.
        let reals = |column, values: &mut dyn Iterator<Item = f64>| unsafe { columns.write(column, number, values) };
        let floats = |column, values: &[f32]| reals(column, &mut values.iter().copied().map(f64::from));
        let listed = self.listed();
        for op in &plan.ops {
            shared.monitor.check()?;
            match op {
                Op::Image(filter, points) => {
                    if filter.reads_neighbours() {
                        std::mem::swap(&mut self.image, &mut self.spare);
                    }
                    let pass = Pass { shared, filter, points, windows, number, cutoff, before: &self.spare };
                    // SAFETY: the caller vouches for the window.
                    unsafe { pass.run(&mut self.image, &mut self.line) }?;
                }
                Op::Otsu => cutoff = otsu::level(level, &self.image)?,
                Op::Spread(k) => cutoff = levels::spread(level, &self.image, *k),
                Op::Stats { spec, column } => {
                    let outputs = Vec::from_iter((0..spec.outputs.len()).map(|i| columns.address(column + i)));
                    let summarizer = self.summarizer.as_mut().expect("it was made for this step");
                    // SAFETY: the plan made a column of each result's type.
                    unsafe { summarizer.summarize(spec, &self.image, &outputs, number) }?;
                }
                Op::Centroid { column } => reals(*column, &mut levels::centroid(level, &self.image, size).into_iter()),
                Op::Centre { band, column } => {
                    centre = measure::centre(level, &self.image, size, *band, &mut self.scratch);
                    column.iter().for_each(|&column| floats(column, &centre));
                }
                Op::Projections { band, about_centre, column } => {
                    let about = if *about_centre { centre } else { size.map(|len| 0.5 * (len - 1) as f32) };
                    self.line.fit(size[0] + size[1], 0.0);
                    let (along_y, along_x) = self.line.split_at_mut(size[0]);
                    measure::projections(level, &self.image, size, about, *band, along_y, along_x);
                    floats(*column, &self.line);
                }
                Op::Radial { bins, column } => {
                    self.profile(shared, centre, *bins);
                    floats(*column, &self.line);
                }
                Op::Code { column, .. } => {
                    let function = functions.next().expect("each was loaded");
                    let values = function.call(&mut self.code_room, number, &self.image)?;
                    if plan.columns[*column].dtype == DType::F64 {
                        reals(*column, &mut values.iter().copied());
                    } else {
                        // SAFETY: the plan made an f32 column for each output.
                        unsafe { columns.write(*column, number, values.iter().map(|&value| value as f32)) };
                    }
                }
                Op::Blobs(asked) => {
                    let above = asked.cutoff.map(|own| if let Cutoff::Fixed(fixed) = own { fixed } else { cutoff });
                    self.labeller.find(level, &self.image, size[1], above, asked, &mut self.blobs);
                }
                Op::Peaks(search) => peaks::find(level, &mut self.image, size[1], search, &mut self.peaks),
            }
        }
        if plan.gives_lists() {
            self.spans.add((number, [listed, self.listed() - listed].map(|count| count as u32)));
        }
        if plan.gives_frames() {
            // SAFETY: the caller vouches for the output.
            unsafe {
                let output = (windows.output as *mut f32).add(number * plan.pixels());
                output.copy_from_nonoverlapping(self.image.as_ptr(), plan.pixels());
            }
        }
        Ok(())
    }

    /// Leaves the radial profile in the line.
    fn profile(&mut self, shared: &Shared<'_>, centre: [f32; 2], bins: usize) {
        self.line.fit(bins, 0.0);
        measure::radial(shared.level, &self.image, shared.plan.size, centre, &mut self.line, &mut self.scratch);
    }
}
