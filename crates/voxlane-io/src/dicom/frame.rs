//! A frame: where it is, what it shows and what its numbers mean.

use std::sync::Arc;

use dicom_dictionary_std::tags;

use super::Checked;
use super::attributes::{Attributes, GE_COMPONENT};
use super::grid::{Extent, Grid};
use super::mapping::Mapping;
use super::marks::Marks;
use crate::meta::{Vector, normal};

/// A stored frame, or a tile of a mosaic.
#[derive(Clone)]
pub(super) struct Frame {
    pub extent: Extent,
    /// The row and the column of the stored frame at which it starts.
    pub corner: [usize; 2],
    /// The centre of its first pixel, in LPS.
    pub position: Option<Vector>,
    /// The directions of x and y, in LPS.
    pub orientation: Option<[Vector; 2]>,
    pub about: Arc<Description>,
}

/// What a data set and its functional groups say about a frame.
#[derive(Clone, Default)]
pub(super) struct Description {
    pub position: Option<Vector>,
    pub orientation: Option<[Vector; 2]>,
    /// Along y and x.
    pub spacing: Option<[f64; 2]>,
    modality: Option<Arc<Mapping>>,
    real_world: Option<Arc<Mapping>>,
    /// The words of its image type, its part of a complex image, and its stack.
    image_type: Option<Arc<str>>,
    component: Option<Arc<str>>,
    stack: Option<Arc<str>>,
    pub segment: Option<u16>,
    pub marks: Marks,
}

impl Description {
    /// What `own` says, and for the rest this.
    pub fn overlaid(&self, own: &Attributes, grid: &Grid) -> Checked<Self> {
        let spacing = |tag| own.array(tag).filter(|steps: &[f64; 2]| steps.iter().all(|&step| step > 0.0));
        let code = |tag| own.text(tag).map(|text| Arc::from(format!("{text:.200}")));
        let of_ge = || ["MAGNITUDE", "PHASE", "REAL", "IMAGINARY"].get(own.number(GE_COMPONENT)? as usize);
        let component = code(tags::COMPLEX_IMAGE_COMPONENT).or_else(|| of_ge().map(|&name| name.into()));
        Ok(Self {
            position: own.array(tags::IMAGE_POSITION_PATIENT).or(self.position),
            orientation: orientation(own).or(self.orientation),
            spacing: spacing(tags::PIXEL_SPACING).or(self.spacing).or(spacing(tags::IMAGER_PIXEL_SPACING)),
            modality: Mapping::of_modality(own, grid)?.map(Arc::new).or(self.modality.clone()),
            real_world: Mapping::of_real_world(own, grid)?.map(Arc::new).or(self.real_world.clone()),
            image_type: code(tags::FRAME_TYPE).or(code(tags::IMAGE_TYPE)).or(self.image_type.clone()),
            component: component.or(self.component.clone()),
            stack: code(tags::STACK_ID).or(self.stack.clone()),
            segment: own.number(tags::REFERENCED_SEGMENT_NUMBER).map(|number| number as u16).or(self.segment),
            marks: self.marks.overlaid(own),
        })
    }

    /// Real-world values are mapped from the stored numbers, so they take the place of any rescale.
    pub fn mapping(&self) -> &Mapping {
        self.real_world.as_deref().or(self.modality.as_deref()).unwrap_or(&Mapping::NONE)
    }

    /// Words for what it shows, such as `phase`. Those that only number an echo are left out.
    pub fn kind(&self) -> Vec<String> {
        let words = self.component.as_deref().into_iter().chain(self.image_type.iter().flat_map(|own| own.split('\\')));
        let numbers_echo = |word: &str| {
            let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
            stem != word && ["TE", "ECHO", "ECHO_"].contains(&stem)
        };
        let spelled = |word: &str| match word {
            "M" => "magnitude".into(),
            "P" => "phase".into(),
            "R" => "real".into(),
            "I" => "imaginary".into(),
            _ => word.to_lowercase(),
        };
        let mut kind = Vec::new();
        for word in words.map(str::trim).filter(|word| !word.is_empty() && !numbers_echo(word)).map(spelled) {
            if !kind.contains(&word) {
                kind.push(word);
            }
        }
        kind.extend(self.stack.iter().map(|stack| format!("stack {stack}")));
        kind
    }
}

pub(super) fn orientation(own: &Attributes) -> Option<[Vector; 2]> {
    let directions = own.array(tags::IMAGE_ORIENTATION_PATIENT).map(|[a, b, c, d, e, f]| [[a, b, c], [d, e, f]]);
    directions.filter(|&[x, y]| normal(x, y).iter().all(|value| value.is_finite()))
}
