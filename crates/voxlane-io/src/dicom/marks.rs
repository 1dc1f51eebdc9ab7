//! The numbers that tell apart the frames which are in one place.

use dicom_dictionary_std::tags;

use super::attributes::{self, Attributes};

/// Frames in one place are ordered by these, the first foremost. Times are in seconds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    TemporalPosition,
    CardiacPhase,
    RespiratoryPhase,
    /// The time that the frame is meant to show, since the series' start or the heart's beat.
    NominalTime,
    Acquisition,
    /// When it was acquired.
    Clock,
    Trigger,
    Instance,
    /// One of an enhanced image's own indices.
    Dimension(usize),
    BValue,
    Gradient(usize),
    /// Philips' numbers for the last two.
    BNumber,
    GradientNumber,
    Inversion,
    FlipAngle,
    EchoNumber,
    EchoTime,
}

use Mark::*;

#[rustfmt::skip]
pub(super) const MARKS: [Mark; 24] = [
    TemporalPosition, CardiacPhase, RespiratoryPhase, NominalTime, Acquisition, Clock, Trigger, Instance,
    Dimension(0), Dimension(1), Dimension(2), Dimension(3), Dimension(4), Dimension(5),
    BValue, Gradient(0), Gradient(1), Gradient(2), BNumber, GradientNumber, Inversion, FlipAngle, EchoNumber, EchoTime,
];

impl Mark {
    /// Its name, if every slice of a volume must have the same.
    pub fn binding_name(self) -> Option<&'static str> {
        match self {
            TemporalPosition => Some("temporal positions"),
            CardiacPhase | RespiratoryPhase => Some("phases"),
            BValue | BNumber => Some("b-values"),
            Gradient(_) | GradientNumber => Some("diffusion gradients"),
            _ => None,
        }
    }

    fn read(self, own: &Attributes) -> Option<f64> {
        let any = |tags: &[_]| tags.iter().find_map(|&tag| own.number(tag));
        let seconds = |tags: &[_]| any(tags).map(|milliseconds| milliseconds / 1e3);
        match self {
            TemporalPosition => any(&[tags::TEMPORAL_POSITION_INDEX, tags::TEMPORAL_POSITION_IDENTIFIER]),
            CardiacPhase => own.number(tags::NOMINAL_PERCENTAGE_OF_CARDIAC_PHASE),
            RespiratoryPhase => own.number(tags::NOMINAL_PERCENTAGE_OF_RESPIRATORY_PHASE),
            NominalTime => (own.number(tags::TEMPORAL_POSITION_TIME_OFFSET))
                .or(seconds(&[tags::NOMINAL_CARDIAC_TRIGGER_DELAY_TIME, tags::FRAME_REFERENCE_TIME])),
            Acquisition => own.number(tags::ACQUISITION_NUMBER),
            Clock => clock(own),
            Trigger => seconds(&[tags::TRIGGER_TIME]),
            Instance => any(&[tags::IMAGE_INDEX, tags::INSTANCE_NUMBER]),
            Dimension(index) => own.numbers(tags::DIMENSION_INDEX_VALUES)?.get(index).copied(),
            BValue => {
                any(&[tags::DIFFUSION_B_VALUE, attributes::SIEMENS_B_VALUE, attributes::GE_B_VALUE]).map(f64::round)
            }
            Gradient(axis) => {
                let tags = [tags::DIFFUSION_GRADIENT_ORIENTATION, attributes::SIEMENS_GRADIENT];
                Some((tags.iter().find_map(|&tag| own.array::<3>(tag))?[axis] * 1e3).round())
            }
            BNumber => own.number(attributes::PHILIPS_B_NUMBER),
            GradientNumber => own.number(attributes::PHILIPS_GRADIENT_NUMBER),
            Inversion => own.number(tags::INVERSION_TIME),
            FlipAngle => own.number(tags::FLIP_ANGLE),
            EchoNumber => own.number(tags::ECHO_NUMBERS),
            EchoTime => any(&[tags::EFFECTIVE_ECHO_TIME, tags::ECHO_TIME]),
        }
    }
}

/// A frame's value of each of [`MARKS`]. They are finite.
#[derive(Clone, Default, PartialEq, PartialOrd)]
pub(super) struct Marks([Option<f64>; MARKS.len()]);

impl Marks {
    /// Those that `own` has, and for the rest these.
    pub fn overlaid(&self, own: &Attributes) -> Self {
        Self(std::array::from_fn(|i| MARKS[i].read(own).filter(|value| value.is_finite()).or(self.0[i])))
    }

    pub fn get(&self, mark: Mark) -> Option<f64> {
        self.0[MARKS.iter().position(|&own| own == mark)?]
    }
}

/// The time of acquisition in seconds, since March 2000 if there is a date.
fn clock(own: &Attributes) -> Option<f64> {
    let whole = own.text(tags::FRAME_ACQUISITION_DATE_TIME).or(own.text(tags::ACQUISITION_DATE_TIME));
    let (date, time) = match whole.as_ref().and_then(|text| text.split_at_checked(8)).filter(|parts| parts.1.len() >= 6)
    {
        Some((date, time)) => (Some(date.to_owned()), time.split(['+', '-']).next()?.to_owned()),
        None => (own.text(tags::ACQUISITION_DATE), own.text(tags::ACQUISITION_TIME)?.replace(':', "")),
    };
    let part = |digits: Option<&str>| digits?.parse::<f64>().ok();
    let seconds = 3600.0 * part(time.get(..2))? + 60.0 * part(time.get(2..4))? + part(time.get(4..))?;
    Some(seconds + 86400.0 * date.and_then(|date| date.parse().ok()).map_or(0.0, days))
}

/// The days from the start of March 2000 to a date of the form YYYYMMDD.
fn days(date: u32) -> f64 {
    // Years that start in March end with their leap day.
    let months = i64::from(date / 10000) * 12 + i64::from(date / 100 % 100) - 3;
    let (year, month) = (months / 12, months % 12);
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + i64::from(date % 100);
    (days - 730_486) as f64
}
