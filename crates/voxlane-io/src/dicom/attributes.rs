//! The attributes that are kept of a file, and their values.

use dicom_core::Tag;
use dicom_dictionary_std::tags::*;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};

pub(super) const SIEMENS_B_VALUE: Tag = Tag(0x0019, 0x100c);
pub(super) const SIEMENS_GRADIENT: Tag = Tag(0x0019, 0x100e);
pub(super) const SIEMENS_CSA_HEADER: Tag = Tag(0x0029, 0x1010);
pub(super) const GE_COMPONENT: Tag = Tag(0x0043, 0x102f);
pub(super) const GE_B_VALUE: Tag = Tag(0x0043, 0x1039);
pub(super) const UIH_SLICE_COUNT: Tag = Tag(0x0065, 0x1050);
pub(super) const UIH_SLICES: Tag = Tag(0x0065, 0x1051);
pub(super) const PHILIPS_B_NUMBER: Tag = Tag(0x2005, 0x1412);
pub(super) const PHILIPS_GRADIENT_NUMBER: Tag = Tag(0x2005, 0x1413);

/// Private attributes with their creators. A file may put each creator's block elsewhere than these tags do.
const PRIVATE: &[(Tag, &str, Kind)] = &[
    (SIEMENS_B_VALUE, "SIEMENS MR HEADER", Kind::Text),
    (SIEMENS_GRADIENT, "SIEMENS MR HEADER", Kind::Doubles),
    (SIEMENS_CSA_HEADER, "SIEMENS CSA HEADER", Kind::Bytes),
    (GE_COMPONENT, "GEMS_PARM_01", Kind::Shorts),
    (GE_B_VALUE, "GEMS_PARM_01", Kind::Text),
    (UIH_SLICE_COUNT, "Image Private Header", Kind::Text),
    (UIH_SLICES, "Image Private Header", Kind::List),
    (PHILIPS_B_NUMBER, "Philips MR Imaging DD 005", Kind::Text),
    (PHILIPS_GRADIENT_NUMBER, "Philips MR Imaging DD 005", Kind::Text),
];

/// How an attribute's value is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Bytes,
    Shorts,
    Longs,
    Floats,
    Doubles,
    /// A sequence whose attributes count as those of the data set that holds it.
    Macro,
    /// A sequence whose items are kept apart.
    List,
}

#[rustfmt::skip]
fn standard_kind(tag: Tag) -> Option<Kind> {
    Some(match tag {
        TRANSFER_SYNTAX_UID | SPECIFIC_CHARACTER_SET | SOP_CLASS_UID | SOP_INSTANCE_UID | MODALITY | STUDY_DATE
        | STUDY_INSTANCE_UID | SERIES_INSTANCE_UID | SERIES_NUMBER | SERIES_DESCRIPTION | INSTANCE_NUMBER | IMAGE_TYPE
        | FRAME_TYPE | COMPLEX_IMAGE_COMPONENT | STACK_ID | NUMBER_OF_FRAMES | PHOTOMETRIC_INTERPRETATION
        | IMAGE_POSITION_PATIENT | IMAGE_ORIENTATION_PATIENT | PIXEL_SPACING | IMAGER_PIXEL_SPACING | SLICE_THICKNESS
        | SPACING_BETWEEN_SLICES | GRID_FRAME_OFFSET_VECTOR | RESCALE_INTERCEPT | RESCALE_SLOPE | DOSE_GRID_SCALING
        | CODE_VALUE | FRAME_TIME | FRAME_TIME_VECTOR | CINE_RATE | ACTUAL_FRAME_DURATION | PHASE_DELAY
        | PAUSE_BETWEEN_FRAMES | ACQUISITION_NUMBER | ACQUISITION_DATE | ACQUISITION_TIME | ACQUISITION_DATE_TIME
        | FRAME_ACQUISITION_DATE_TIME | FRAME_REFERENCE_TIME | TRIGGER_TIME | TEMPORAL_POSITION_IDENTIFIER
        | TEMPORAL_RESOLUTION | REPETITION_TIME | MR_ACQUISITION_TYPE | ECHO_TIME | ECHO_NUMBERS | INVERSION_TIME
        | FLIP_ANGLE | SEGMENTATION_TYPE | SEGMENT_LABEL => Kind::Text,
        ROWS | COLUMNS | SAMPLES_PER_PIXEL | PLANAR_CONFIGURATION | BITS_ALLOCATED | BITS_STORED | HIGH_BIT
        | PIXEL_REPRESENTATION | LUT_DESCRIPTOR | LUT_DATA | REAL_WORLD_VALUE_FIRST_VALUE_MAPPED
        | REAL_WORLD_VALUE_LAST_VALUE_MAPPED | RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR
        | RED_PALETTE_COLOR_LOOKUP_TABLE_DATA | GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA
        | BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA | SEGMENTED_RED_PALETTE_COLOR_LOOKUP_TABLE_DATA
        | SEGMENTED_GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA | SEGMENTED_BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA
        | IMAGE_INDEX | ENERGY_WINDOW_VECTOR | DETECTOR_VECTOR | PHASE_VECTOR | ROTATION_VECTOR | RR_INTERVAL_VECTOR
        | TIME_SLOT_VECTOR | SLICE_VECTOR | ANGULAR_VIEW_VECTOR | TIME_SLICE_VECTOR | NUMBER_OF_FRAMES_IN_PHASE
        | SEGMENT_NUMBER | REFERENCED_SEGMENT_NUMBER | MAXIMUM_FRACTIONAL_VALUE => Kind::Shorts,
        TEMPORAL_POSITION_INDEX | DIMENSION_INDEX_VALUES | CONCATENATION_FRAME_OFFSET_NUMBER | TOTAL_PIXEL_MATRIX_ROWS
        | TOTAL_PIXEL_MATRIX_COLUMNS => Kind::Longs,
        NOMINAL_PERCENTAGE_OF_CARDIAC_PHASE | NOMINAL_PERCENTAGE_OF_RESPIRATORY_PHASE => Kind::Floats,
        REAL_WORLD_VALUE_SLOPE | REAL_WORLD_VALUE_INTERCEPT | REAL_WORLD_VALUE_LUT_DATA
        | DOUBLE_FLOAT_REAL_WORLD_VALUE_FIRST_VALUE_MAPPED | DOUBLE_FLOAT_REAL_WORLD_VALUE_LAST_VALUE_MAPPED
        | EFFECTIVE_ECHO_TIME | DIFFUSION_B_VALUE | DIFFUSION_GRADIENT_ORIENTATION | NOMINAL_CARDIAC_TRIGGER_DELAY_TIME
        | TEMPORAL_POSITION_TIME_OFFSET => Kind::Doubles,
        PLANE_POSITION_SEQUENCE | PLANE_ORIENTATION_SEQUENCE | PIXEL_MEASURES_SEQUENCE | FRAME_CONTENT_SEQUENCE
        | PIXEL_VALUE_TRANSFORMATION_SEQUENCE | MEASUREMENT_UNITS_CODE_SEQUENCE | MR_ECHO_SEQUENCE
        | MR_TIMING_AND_RELATED_PARAMETERS_SEQUENCE | MR_IMAGE_FRAME_TYPE_SEQUENCE | CT_IMAGE_FRAME_TYPE_SEQUENCE
        | PARAMETRIC_MAP_FRAME_TYPE_SEQUENCE | MR_DIFFUSION_SEQUENCE | DIFFUSION_GRADIENT_DIRECTION_SEQUENCE
        | CARDIAC_SYNCHRONIZATION_SEQUENCE | RESPIRATORY_SYNCHRONIZATION_SEQUENCE | TEMPORAL_POSITION_SEQUENCE
        | GATED_INFORMATION_SEQUENCE | DATA_INFORMATION_SEQUENCE | SEGMENT_IDENTIFICATION_SEQUENCE => Kind::Macro,
        SHARED_FUNCTIONAL_GROUPS_SEQUENCE | PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE | MODALITY_LUT_SEQUENCE
        | REAL_WORLD_VALUE_MAPPING_SEQUENCE | SEGMENT_SEQUENCE | DETECTOR_INFORMATION_SEQUENCE
        | PHASE_INFORMATION_SEQUENCE => Kind::List,
        _ => return None,
    })
}

struct Value {
    tag: Tag,
    kind: Kind,
    /// Binary numbers are little-endian.
    bytes: Vec<u8>,
}

/// What is kept of a data set, or of an item in it.
#[derive(Default)]
pub(super) struct Attributes {
    values: Vec<Value>,
    lists: Vec<(Tag, Vec<Attributes>)>,
}

impl Attributes {
    /// The tag under which to keep the element `tag`, and how, unless it is unwanted or repeated.
    pub fn wanted(&self, tag: Tag) -> Option<(Tag, Kind)> {
        let Tag(group, element) = tag;
        let mut private = PRIVATE.iter().filter(|(own, ..)| own.0 == group);
        let is_it = |(own, creator, _): &&(Tag, &str, Kind)| {
            own.1 as u8 == element as u8 && self.text(Tag(group, element >> 8)).as_deref() == Some(creator)
        };
        let (tag, kind) = match element {
            _ if group % 2 == 0 => (tag, standard_kind(tag)?),
            0x10..=0xff => private.next().map(|_| (tag, Kind::Text))?,
            _ => private.find(is_it).map(|&(own, _, kind)| (own, kind))?,
        };
        (self.value(tag).is_none() && self.lists.iter().all(|list| list.0 != tag)).then_some((tag, kind))
    }

    pub fn insert(&mut self, tag: Tag, kind: Kind, mut bytes: Vec<u8>, big_endian: bool) {
        let size = match kind {
            Kind::Shorts => 2,
            Kind::Longs | Kind::Floats => 4,
            Kind::Doubles => 8,
            _ => 1,
        };
        crate::raw::swap_bytes(&mut bytes, if big_endian { size } else { 1 });
        self.values.push(Value { tag, kind, bytes });
    }

    pub fn insert_list(&mut self, tag: Tag, items: Vec<Self>) {
        self.lists.push((tag, items));
    }

    fn value(&self, tag: Tag) -> Option<&Value> {
        self.values.iter().find(|value| value.tag == tag)
    }

    pub fn items(&self, tag: Tag) -> &[Self] {
        self.lists.iter().find(|list| list.0 == tag).map_or(&[], |list| &list.1)
    }

    pub fn bytes(&self, tag: Tag) -> Option<&[u8]> {
        self.value(tag).map(|value| &value.bytes[..])
    }

    /// A code or a number, which are ASCII, without its padding, unless it is empty.
    pub fn text(&self, tag: Tag) -> Option<String> {
        trimmed(&String::from_utf8_lossy(self.bytes(tag)?))
    }

    /// A name that people gave, in the character set of the data set `top`.
    pub fn name(&self, tag: Tag, top: &Self) -> Option<String> {
        let set = top.text(SPECIFIC_CHARACTER_SET).and_then(|code| SpecificCharacterSet::from_code(&code));
        let bytes = self.bytes(tag)?;
        trimmed(&set.unwrap_or_default().decode(&bytes[..bytes.len().min(256)]).ok()?)
    }

    /// The numbers of a value, if all are finite.
    pub fn numbers(&self, tag: Tag) -> Option<Vec<f64>> {
        fn each<const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().map(|&own| number(own)).collect()
        }
        let Value { kind, bytes, .. } = self.value(tag)?;
        let numbers = match kind {
            Kind::Shorts => each(bytes, |own| u16::from_le_bytes(own).into()),
            Kind::Longs => each(bytes, |own| u32::from_le_bytes(own).into()),
            Kind::Floats => each(bytes, |own| f32::from_le_bytes(own).into()),
            Kind::Doubles => each(bytes, f64::from_le_bytes),
            _ => self.text(tag)?.split('\\').map(|word| word.trim().parse().ok()).collect::<Option<_>>()?,
        };
        (!numbers.is_empty() && numbers.iter().all(|number| number.is_finite())).then_some(numbers)
    }

    /// The first number of a value.
    pub fn number(&self, tag: Tag) -> Option<f64> {
        Some(self.numbers(tag)?[0])
    }

    /// The numbers of a value that has `N`.
    pub fn array<const N: usize>(&self, tag: Tag) -> Option<[f64; N]> {
        self.numbers(tag)?.try_into().ok()
    }
}

fn trimmed(text: &str) -> Option<String> {
    Some(text.trim_matches([' ', '\0']).to_owned()).filter(|text| !text.is_empty())
}
