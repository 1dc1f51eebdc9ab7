//! Parts of single frames, as `f32` on the host.

use crate::Result;
use crate::array::Indices;
use crate::cpu::{Level, floats};
use crate::run::{Input, Resident, Session};
use crate::{Array, View};

/// A box of a frame.
pub(super) struct Picture {
    pub corner: [usize; 2],
    pub size: [usize; 2],
    pub pixels: Vec<f32>,
}

impl Picture {
    /// Its pixel that is nearest to a place in the frame.
    pub fn nearest(&self, place: super::Point) -> f32 {
        let along = |axis: usize| ((place[axis] + 0.5 - self.corner[axis] as f64) as usize).min(self.size[axis] - 1);
        self.pixels[along(0) * self.size[1] + along(1)]
    }
}

pub(super) struct Pictures<'a> {
    input: Input<'a>,
    /// An input on a GPU has one.
    session: Option<&'a Session<'a>>,
    pub level: Level,
    /// Whether whole frames are fetched, and the latest with its number.
    keeps_frames: bool,
    kept: Option<(usize, Array)>,
}

impl<'a> Pictures<'a> {
    /// For reading about so many `pixels` of some of the frames.
    pub fn new(input: Input<'a>, session: Option<&'a Session<'a>>, pixels: usize) -> Result<Self> {
        let level = session.and_then(Session::cpu).map_or_else(Level::chosen, |cpu| Ok(cpu.level))?;
        let is_much = 2 * pixels >= input.shape().iter().rev().take(2).product();
        let keeps_frames = match input {
            Input::Host(source) => source.as_view().is_none() && (is_much || source.chunk_shape().is_some()),
            Input::Gpu(_) => is_much,
        };
        Ok(Self { input, session, level, keeps_frames, kept: None })
    }

    pub fn read(&mut self, frame: usize, corner: [usize; 2], size: [usize; 2]) -> Result<Picture> {
        if !self.keeps_frames {
            let pixels = self.convert(&self.fetch(frame, corner, size)?, [0, 0], size)?;
            return Ok(Picture { corner, size, pixels });
        }
        let whole = match self.kept.take().filter(|(number, _)| *number == frame) {
            Some((_, whole)) => whole,
            None => self.fetch(frame, [0, 0], super::frame_size(self.input.shape())?)?,
        };
        let pixels = self.convert(&whole, corner, size)?;
        self.kept = Some((frame, whole));
        Ok(Picture { corner, size, pixels })
    }

    /// How much a frame has of rings and ridges, from some of its rows: how far a pixel stands out from both that are
    /// three away, beyond how far from its neighbours. Noise, hot pixels, edges and slopes add next to nothing to it.
    pub fn structure(&mut self, frame: usize) -> Result<f32> {
        const ROWS: usize = 32;
        let [height, width] = super::frame_size(self.input.shape())?;
        let (mut sum, mut count) = (0.0, 0.0);
        for y in (0..height).step_by(height.div_ceil(ROWS)) {
            for run in self.read(frame, [y, 0], [1, width])?.pixels.windows(7) {
                let ridge = |away: usize| f64::from(run[3 - away] - run[3]) * f64::from(run[3 + away] - run[3]);
                let term = ridge(3) - ridge(1);
                sum += if term.is_finite() { term } else { 0.0 };
                count += 1.0;
            }
        }
        Ok((sum / f64::max(count, 1.0)) as f32)
    }

    /// A box of what was fetched.
    fn convert(&self, fetched: &Array, corner: [usize; 2], size: [usize; 2]) -> Result<Vec<f32>> {
        let layout = crate::Layout::c_order(fetched.dtype(), &super::frame_size(fetched.shape())?)?;
        Ok(floats::of(self.level, &View::from_bytes(fetched.as_bytes(), layout)?.slice(&corner, &size)))
    }

    fn fetch(&self, frame: usize, corner: [usize; 2], size: [usize; 2]) -> Result<Array> {
        let leading = &self.input.shape()[..self.input.shape().len() - 2];
        let start = [&Indices(leading.to_vec()).get(frame)[..], &corner].concat();
        let shape = [&vec![1; leading.len()][..], &size].concat();
        match (self.input, self.session) {
            (Input::Host(source), _) => {
                let mut array = Array::zeros(source.dtype(), &shape)?;
                source.read(&start, &mut array.view_mut()).map(|()| array)
            }
            (Input::Gpu(frames), Some(session)) => {
                let part = frames.slice(&start, &shape);
                // SAFETY: it is a part of the session's input.
                session.download(&unsafe { Resident::new(part.address, part.layout) })
            }
            (Input::Gpu(_), None) => unreachable!("frames on a GPU come with their session"),
        }
    }
}
