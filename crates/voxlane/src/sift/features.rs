//! Keypoints with their descriptors.

use std::cmp::Ordering;

use crate::cpu::{memory, stop};
use crate::cuda::mirrored;
use crate::{Device, Error, Result};

mirrored! {
    /// A place and scale in an image, with OpenCV's meanings.
    #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Keypoint {
        /// The row; a pixel's centre is at its index.
        pub y: f32,
        /// The column.
        pub x: f32,
        /// Twice the sigma at which it was found, in pixels.
        pub size: f32,
        /// The direction of the gradient in degrees, from x toward y.
        pub angle: f32,
        /// The magnitude of the difference of Gaussians, for an image from 0 to 1.
        pub response: f32,
        /// -1 for the doubled image, 0 for the image's own size, 1 for half of it, and so on.
        pub octave: i32,
    }
}

impl Keypoint {
    /// Settles the order of points of equal response.
    fn break_tie(&self, other: &Self) -> Ordering {
        let key = |point: &Self| [point.y, point.x, point.size, point.angle];
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }
}

/// The indices of the strongest `most` of the points, strongest first, without repeats.
pub(super) fn strongest(points: &[Keypoint], most: usize) -> Vec<u32> {
    let key = |(point, index): (&Keypoint, u32)| u64::from(!point.response.to_bits()) << 32 | u64::from(index);
    let (mut keys, point) = (memory::collect(points.iter().zip(0..).map(key)), |key: u64| &points[key as u32 as usize]);
    stop::sort_by_key(&mut keys, |&key| key);
    for equal in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|equal| equal.len() > 1) {
        equal.sort_unstable_by(|&a, &b| point(a).break_tie(point(b)));
    }
    keys.dedup_by(|a, b| *a >> 32 == *b >> 32 && point(*a) == point(*b));
    memory::collect(keys.into_iter().take(most).map(|key| key as u32))
}

/// Keypoints with a descriptor each. Those that [`Sift`](super::Sift) finds come strongest first, and then by y, x,
/// size and angle.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub(super) keypoints: Vec<Keypoint>,
    pub(super) descriptors: Vec<[u8; 128]>,
    pub(super) device: Device,
}

impl Features {
    /// Features from elsewhere.
    pub fn new(keypoints: Vec<Keypoint>, descriptors: Vec<[u8; 128]>) -> Result<Self> {
        if keypoints.len() != descriptors.len() {
            let problem =
                format!("there are {} for {} keypoints; give one for each", descriptors.len(), keypoints.len());
            return Err(Error::argument("descriptors", problem));
        }
        Ok(Self { keypoints, descriptors, device: Device::Cpu })
    }

    /// The places and scales.
    pub fn keypoints(&self) -> &[Keypoint] {
        &self.keypoints
    }

    /// For each keypoint, 8 directions in each of 4 by 4 cells, scaled to a length of 512.
    pub fn descriptors(&self) -> &[[u8; 128]] {
        &self.descriptors
    }

    /// The keypoints and the descriptors, without a copy.
    pub fn into_parts(self) -> (Vec<Keypoint>, Vec<[u8; 128]>) {
        (self.keypoints, self.descriptors)
    }

    /// The device that found them.
    pub fn device(&self) -> Device {
        self.device
    }
}
