//! What the driver hands to a device. `cuda/sift.cuh` mirrors this file.

use super::Keypoint;
use super::depth::Extremes;
use crate::cuda::mirrored;
use crate::{DType, Result};

/// Keypoints keep this many pixels from the edge of their octave.
pub(super) const EDGE: usize = 5;
/// The farthest that refining may move a point, so that a tile's halo holds it.
pub(super) const MOVE: usize = 16;
/// A descriptor's cell is this many scales wide.
pub(super) const CELL: f32 = 3.0;
/// The weights of red, green and blue in 32768ths (ITU-R BT.601).
pub(super) const LUMA: [f32; 3] = [9798.0, 19235.0, 3735.0];

mirrored! {
    /// An image of `f32` in the engine's memory.
    #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Plane {
        pub address: u64,
        pub height: u32,
        pub width: u32,
        /// In elements.
        pub pitch: usize,
    }
}

impl Plane {
    /// The pitch of a plane of ours: rows start on a cache line, and those below each other fall into different sets.
    pub fn pitch_for(width: usize) -> usize {
        (width.div_ceil(32) | 1) * 32
    }

    pub fn new(address: u64, [height, width]: [usize; 2]) -> Self {
        Self { address, height: height as u32, width: width as u32, pitch: Self::pitch_for(width) }
    }

    pub fn size(&self) -> [usize; 2] {
        [self.height as usize, self.width as usize]
    }

    pub fn part(&self, corner: [usize; 2], size: [usize; 2]) -> Self {
        let address = self.address + 4 * (corner[0] * self.pitch + corner[1]) as u64;
        Self { address, pitch: self.pitch, ..Self::new(0, size) }
    }

    #[inline(always)]
    pub fn at(&self, y: usize, x: usize) -> *mut f32 {
        (self.address as *mut f32).wrapping_add(y * self.pitch + x)
    }
}

mirrored! {
    /// The Gaussian levels of an octave, or of a tile of it. They follow each other in memory.
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct Octave {
        pub first: Plane,
        /// Where the tile lies in the octave.
        pub corner: [u32; 2],
        /// The part of the tile in which extrema are looked for.
        pub start: [u32; 2],
        pub stop: [u32; 2],
        /// From 0 for the doubled image.
        pub number: u32,
        /// The GPU's first block for it.
        pub block: u32,
    }
}

impl Octave {
    #[inline(always)]
    pub fn level(&self, level: usize) -> Plane {
        let [height, width] = self.first.size();
        self.first.part([level * height, 0], [height, width])
    }
}

mirrored! {
    /// What a descriptor is taken from, in its level's pixels.
    #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Patch {
        pub level: Plane,
        pub y: i32,
        pub x: i32,
        pub scale: f32,
        /// In turns from 0 to 1, counterclockwise as the image is shown.
        pub turn: f32,
    }
}

mirrored! {
    /// A frame of the input in the engine's memory.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Frame {
        pub address: u64,
        pub size: [usize; 2],
        /// Along y, x and the channels, in bytes.
        pub strides: [isize; 3],
    }
}

/// How pixels become grey values from 0 to 255.
#[derive(Clone, Copy)]
pub(super) struct Grey {
    pub dtype: DType,
    pub is_colour: bool,
    pub black: f64,
    pub gain: f64,
    /// Whether a pixel that lies more than half the range beyond it is an error.
    pub is_checked: bool,
    /// Whether the gain is yet to follow from the [`Extremes`] of the frames.
    pub needs_depth: bool,
}

mirrored! {
    /// What makes an extremum a keypoint.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Tests {
        /// What a difference must exceed to be refined, and reach then.
        pub candidate: f32,
        pub contrast: f32,
        /// The limit of the squared trace over the determinant.
        pub edge: f32,
        pub sigma: f32,
    }
}

/// The steps of the job on one device.
///
/// Each is unsafe because its planes must be valid memory of the engine, with a row to spare after the last.
pub(super) trait Steps {
    unsafe fn extremes(&self, frame: Frame) -> Result<Extremes>;

    /// Fills `to` from the frame at twice its size, starting at `corner`, which is even. Gives a pixel that fails the
    /// check, if there is one.
    unsafe fn double(&self, frame: Frame, grey: Grey, corner: [usize; 2], to: Plane) -> Result<Option<f64>>;

    /// Fills `to` from every pixel of `from`, or with a `step` of 2 from every second.
    unsafe fn copy(&self, from: Plane, step: usize, to: Plane) -> Result<()>;

    /// Applies the blur that makes `level`.
    unsafe fn blur(&self, level: usize, from: Plane, to: Plane) -> Result<()>;

    /// The keypoints, in any order and perhaps repeated.
    unsafe fn detect(&self, octaves: &[Octave]) -> Result<Vec<Keypoint>>;

    unsafe fn describe(&self, patches: &[Patch]) -> Result<Vec<[u8; 128]>>;
}
