//! SIFT on the CPU. The threads share the rows of each level, and then the keypoints.

mod describe;
mod detect;
mod gradient;
pub(super) mod nearest;

use std::sync::{Mutex, PoisonError};

use super::Keypoint;
use super::depth::Extremes;
use super::geometry::{Frame, Grey, LUMA, Octave, Patch, Plane, Steps};
use super::plan::Plan;
use crate::cpu::{Level, floats, memory, stop, vectorized};
use crate::gaussian::cpu::{Reader, Rows, Smoother, Volume, cut};
use crate::gaussian::taps::{Filter, Taps};
use crate::run::{Monitor, Session};
use crate::{Border, DType, Result};

/// The rows, or the keypoints, of a task.
const BAND: usize = 32;

pub(super) struct Cpu<'a> {
    monitor: &'a Monitor,
    threads: usize,
    plan: &'a Plan<'a>,
    level: Level,
    blurs: Vec<Filter<f32>>,
}

impl<'a> Cpu<'a> {
    pub fn new(session: &'a Session<'a>, plan: &'a Plan<'a>, level: Level) -> Self {
        let blurs = plan.blurs.iter().map(|blur| blur.each_ref().map(Taps::rounded)).collect();
        Self { monitor: session.monitor, threads: session.engine.threads(), plan, level, blurs }
    }

    /// Shares tasks among the threads if they have this many `pixels` in all, and joins their results in order.
    fn share<S, T: Copy + Send>(
        &self,
        (tasks, pixels): (usize, usize),
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let (parts, workers) = (Mutex::new(Vec::new()), self.threads.min(tasks).min(pixels >> 15));
        self.monitor.share(workers, tasks, scratch, |scratch, task| {
            let part = work(scratch, task)?;
            memory::took(size_of_val(&part[..]))?;
            parts.lock().unwrap_or_else(PoisonError::into_inner).push((task, part));
            Ok(())
        })?;
        let mut parts = parts.into_inner().unwrap_or_else(PoisonError::into_inner);
        parts.sort_unstable_by_key(|(task, _)| *task);
        Ok(memory::concat(parts.into_iter().map(|(_, part)| part)))
    }
}

/// Fills `into` with the grey values of row `y` from `left` on, repeating the last. Gives a pixel that fails the check.
///
/// # Safety
/// The frame must have that row, and a pixel at `left`. `values` must be as long as `into`.
#[inline(always)]
unsafe fn grey_row(
    grey: Grey,
    frame: &Frame,
    [y, left]: [usize; 2],
    values: &mut [f64],
    into: &mut [f32],
) -> Option<f64> {
    let (len, [down, across, through]) = (into.len().min(frame.size[1] - left), frame.strides);
    let (values, scale) = (&mut values[..len], move |value: f64| (value - grey.black) * grey.gain);
    into.fill(0.0);
    for (channel, &weight) in (0..).zip(if grey.is_colour { &LUMA[..] } else { &[1.0] }) {
        let first = (frame.address as *const u8)
            .wrapping_offset(y as isize * down + left as isize * across + channel * through);
        // SAFETY: the caller vouches for the row, of which these pixels are within the frame.
        unsafe { floats::read(grey.dtype, first, across, values) };
        let is_sound = |value: f64| (scale(value) - 127.5).abs() <= 255.0;
        if grey.is_checked && !values.iter().fold(true, |all, &value| all & is_sound(value)) {
            return values.iter().copied().find(|&value| !is_sound(value));
        }
        for (to, &value) in into.iter_mut().zip(&*values) {
            let raised = if scale(value) > 0.0 { scale(value) } else { 0.0 };
            *to += weight * if raised < 255.0 { raised } else { 255.0 } as f32;
        }
    }
    match (grey.is_colour, grey.dtype) {
        (true, DType::U8) => into.iter_mut().for_each(|sum| *sum = (*sum / 32768.0 + 0.5).floor()),
        (true, _) => into.iter_mut().for_each(|sum| *sum /= 32768.0),
        _ => {}
    }
    let last = into[len - 1];
    into[len..].fill(last);
    None
}

impl Steps for Cpu<'_> {
    unsafe fn extremes(&self, frame: Frame) -> Result<Extremes> {
        let ([height, width], [down, across, through], grey) = (frame.size, frame.strides, self.plan.grey);
        let band = |[above, row]: &mut [Vec<f64>; 2], band: usize| {
            // Each column has extremes of its own, so that the loops are vector code.
            let [mut below, mut highest, mut broad] = [(); 3].map(|()| vec![0.0; width]);
            let (more, less) = (|a: f64, b: f64| if a > b { a } else { b }, |a: f64, b: f64| if a < b { a } else { b });
            for channel in 0..if grey.is_colour { 3 } else { 1 } {
                row.fill(0.0);
                for y in (band * BAND..height).take(BAND + 1) {
                    std::mem::swap(above, row);
                    let first = (frame.address as *const u8).wrapping_offset(y as isize * down + channel * through);
                    vectorized!(self.level, {
                        // SAFETY: the caller vouches for the frame, of which this is a row.
                        unsafe { floats::read(grey.dtype, first, across, row) };
                        for ((below, highest), &value) in below.iter_mut().zip(&mut highest).zip(&*row) {
                            (*below, *highest) = (more(-value, *below), more(value, *highest));
                        }
                        let columns = row.iter().zip(&*above).map(|(&own, &other)| less(own, other));
                        let next = row[1..].iter().zip(&above[1..]).map(|(&own, &other)| less(own, other));
                        for ((broad, left), right) in broad.iter_mut().zip(columns).zip(next) {
                            *broad = more(less(left, right), *broad);
                        }
                    });
                }
            }
            let [below, highest, broad] = [below, highest, broad].map(|own| own.into_iter().fold(0.0, f64::max));
            Ok(vec![Extremes { below, highest, broad }])
        };
        let bands = self.share((height.div_ceil(BAND), height * width), || [(); 2].map(|()| vec![0.0; width]), band)?;
        Ok(bands.into_iter().fold(Extremes::default(), Extremes::join))
    }

    unsafe fn double(&self, frame: Frame, grey: Grey, corner: [usize; 2], to: Plane) -> Result<Option<f64>> {
        let ([height, width], [top, left]) = (to.size(), corner.map(|at| at / 2));
        let scratch = || (vec![0.0; width / 2 + 1], [(); 3].map(|()| vec![0.0f32; width / 2 + 1]));
        let strays = self.share(
            (height.div_ceil(2 * BAND), height * width),
            scratch,
            |(values, [above, below, between]), band| {
                vectorized!(self.level, {
                    for y in (band * BAND..=height / 2).take(BAND + 1) {
                        std::mem::swap(above, below);
                        // SAFETY: the caller vouches for the frame and the plane, of which these rows are this task's.
                        unsafe {
                            if let Some(value) =
                                grey_row(grey, &frame, [(top + y).min(frame.size[0] - 1), left], values, below)
                            {
                                return Ok(vec![value]);
                            }
                            if y == band * BAND {
                                continue;
                            }
                            between.iter_mut().zip(&*above).zip(&*below).for_each(|((to, a), b)| *to = 0.5 * (a + b));
                            for (row, from) in [(2 * y - 2, &*above), (2 * y - 1, &*between)] {
                                let pairs = std::slice::from_raw_parts_mut(to.at(row, 0).cast::<[f32; 2]>(), width / 2);
                                pairs
                                    .iter_mut()
                                    .zip(from)
                                    .zip(&from[1..])
                                    .for_each(|((to, &a), b)| *to = [a, 0.5 * (a + b)]);
                            }
                        }
                    }
                    Ok(Vec::new())
                })
            },
        )?;
        Ok(strays.first().copied())
    }

    unsafe fn copy(&self, from: Plane, step: usize, to: Plane) -> Result<()> {
        let [height, width] = to.size();
        let band = |(): &mut (), band: usize| {
            for y in (band * BAND..height).take(BAND) {
                // SAFETY: the caller vouches for the planes, and this row is this task's.
                let (from, to) = unsafe {
                    let from = std::slice::from_raw_parts(from.at(y * step, 0), width * step);
                    (from, std::slice::from_raw_parts_mut(to.at(y, 0), width))
                };
                match step {
                    1 => to.copy_from_slice(from),
                    _ => to.iter_mut().zip(from.as_chunks::<2>().0).for_each(|(to, pair)| *to = pair[0]),
                }
            }
            Ok(Vec::<()>::new())
        };
        self.share((height.div_ceil(BAND), height * width), || (), band).map(drop)
    }

    unsafe fn blur(&self, level: usize, from: Plane, to: Plane) -> Result<()> {
        let (blur, [height, width]) = (&self.blurs[level], to.size());
        let tiling = cut(blur, [1, height, width], 2 * self.threads, |_| true);
        let tile = |smoother: &mut Smoother<f32>, number: usize| {
            let (strides, (start, shape)) = ([0, 4 * from.pitch as isize, 4], tiling.get(number));
            let volume = Volume {
                first: from.address as *const u8,
                dtype: DType::F32,
                shape: [1, height, width],
                strides,
                is_shrunk: false,
            };
            let reader =
                Reader::new(self.level, Border::Mirror, [0, start[1], start[2]], [shape[2], blur[2].radius(), width]);
            // SAFETY: the caller vouches for the plane, which the reader was made for.
            let mut read = |at, into: &mut [f32]| Ok(unsafe { reader.read(&volume, at, 0.0, into) });
            // SAFETY: the tile of the plane is this task's.
            let rows = unsafe { Rows::new(to.at(start[1], start[2]), [0, to.pitch]) };
            smoother
                .run(self.level, blur, [1, shape[1], shape[2]], &mut read, (Some(rows), &mut |_, _| ()))
                .map(|()| Vec::<()>::new())
        };
        self.share((tiling.len(), height * width), Smoother::new, tile).map(drop)
    }

    unsafe fn detect(&self, octaves: &[Octave]) -> Result<Vec<Keypoint>> {
        let bands = octaves
            .iter()
            .flat_map(|own| (own.start[0]..own.stop[0]).step_by(BAND).map(move |top| (own, top as usize)));
        let (bands, [height, width]) = (Vec::from_iter(bands), octaves[0].first.size());
        self.share((bands.len(), 4 * height * width), Vec::new, |bell, band| {
            let ((octave, top), mut points) = (bands[band], Vec::new());
            let search =
                detect::Search { level: self.level, octave, levels: self.plan.job.levels, tests: self.plan.tests };
            // SAFETY: the caller vouches for the octave.
            unsafe { search.rows(top..(top + BAND).min(octave.stop[0] as usize), bell, &mut points) };
            Ok(points)
        })
    }

    unsafe fn describe(&self, patches: &[Patch]) -> Result<Vec<[u8; 128]>> {
        // Neighbours in memory follow each other, for the cache.
        let place = |(i, patch): (usize, &Patch)| (patch.level.address, patch.y / 32, patch.x, i);
        let mut places = memory::collect(patches.iter().enumerate().map(place));
        stop::sort_by_key(&mut places, |&place| place);
        let order = memory::collect(places.into_iter().map(|(.., i)| i));
        let made = self.share((patches.len().div_ceil(BAND), patches.len() << 11), Vec::new, |bell, band| {
            // SAFETY: the caller vouches for the patches.
            let describe =
                |&i: &usize| unsafe { describe::describe(self.level, &patches[i], self.plan.job.root, bell) };
            Ok(order[band * BAND..].iter().take(BAND).map(describe).collect())
        })?;
        let mut descriptors = memory::zeros(patches.len());
        order.into_iter().zip(made).for_each(|(i, own)| descriptors[i] = own);
        Ok(descriptors)
    }
}
