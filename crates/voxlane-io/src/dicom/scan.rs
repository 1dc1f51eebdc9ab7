//! What one DICOM file says about its frames.

use std::path::Path;
use std::sync::Arc;

use dicom_dictionary_std::{tags, uids};
use voxlane::{Error, Result};

use super::attributes::Attributes;
use super::codecs::Codec;
use super::colour::Palette;
use super::elements::{Elements, MAX_FRAMES, PixelData};
use super::frame::{Description, Frame};
use super::grid::{Colours, Extent, Grid};
use super::segments::Segmentation;
use super::stack::Layout;
use super::{Checked, film, mosaic, nuclear};
use crate::changes::Watched;
use crate::input::damaged;
use crate::meta::{normal, valid_step};
use crate::stop::Stop;

/// The series that a file belongs to. Series are listed in this order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub date: Option<String>,
    pub study: Option<String>,
    pub number: Option<i64>,
    pub uid: Option<String>,
    pub description: Option<String>,
    pub modality: Option<String>,
}

/// A file with an image. What keeps that from being read matters only if its series is chosen.
pub(super) struct Found {
    pub series: Identity,
    pub scan: Result<Scan>,
}

/// How a file's frames go together.
pub(super) enum Role {
    /// With those of the other files of its series.
    Slices,
    /// By their places, but with no others: a dose, of which each beam may have one.
    Volume,
    /// As the file says, and with no others: a film, or the frames of a gamma camera.
    Arranged(Layout),
    Segments(Segmentation),
}

pub(super) struct Scan {
    pub file: Watched,
    pub uid: Option<String>,
    pub codec: Codec,
    pub deflated: Option<u64>,
    pub grid: Grid,
    /// The rows and columns of a slice, which in a mosaic are fewer than the grid's.
    pub size: [usize; 2],
    pub palette: Option<Palette>,
    /// The distance between slices that the file states, and their thickness.
    pub slice_step: Option<f64>,
    pub thickness: Option<f64>,
    /// The seconds from one volume to the next that it states.
    pub period: Option<f64>,
    /// How many frames come before its own, where one image is spread over several files.
    pub frames_before: usize,
    pub role: Role,
    /// Whether its values are more than its numbers rescaled.
    pub is_interpreted: bool,
    pub frames: Vec<Frame>,
}

impl Found {
    /// `None` if the file holds no image, like a report or DICOMDIR.
    pub fn read(path: &Path, stop: &Stop) -> Result<Option<Self>> {
        let file = Watched::new(path)?;
        let mut elements = Elements::default();
        let walked = elements.read(path, stop);
        let top = &elements.top;
        let series = Identity {
            date: top.text(tags::STUDY_DATE),
            study: top.text(tags::STUDY_INSTANCE_UID),
            number: top.number(tags::SERIES_NUMBER).map(|number| number as i64),
            uid: top.text(tags::SERIES_INSTANCE_UID),
            description: top.name(tags::SERIES_DESCRIPTION, top),
            modality: top.text(tags::MODALITY),
        };
        let is_spectrum = top.text(tags::SOP_CLASS_UID).as_deref() == Some(uids::MR_SPECTROSCOPY_STORAGE);
        let scan = match (walked, &elements.pixels) {
            (Err(error), _) if series.uid.is_none() || !matches!(error, Error::Format { .. }) => return Err(error),
            (Err(error), _) => Err(error),
            (Ok(()), Some(pixels)) => Scan::new(file, &elements, pixels),
            (Ok(()), None) if top.bytes(tags::ROWS).is_none() || is_spectrum => return Ok(None),
            (Ok(()), None) => Err(damaged(path, "the image has no pixels")),
        };
        Ok(Some(Self { series, scan }))
    }
}

impl Scan {
    fn new(file: Watched, elements: &Elements, pixels: &PixelData) -> Result<Self> {
        let (path, top) = (&file.path.clone(), &elements.top);
        let is_native = matches!(pixels, PixelData::Native { .. });
        let codec = if is_native { Codec::Native } else { Codec::of(path, &elements.syntax)? };
        let grid = Grid::read(path, elements, codec)?;
        let extents = frame_count(top).and_then(|count| grid.split(pixels, count, codec));
        let extents = extents.map_err(|problem| damaged(path, problem))?;
        let none = Attributes::default();
        let [own, shared] = [tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE]
            .map(|tag| top.items(tag).first().unwrap_or(&none));
        let step = |tag| [own, shared, top].iter().find_map(|group| valid_step(group.number(tag)?.abs()));
        // A repetition gives a whole volume only if that is acquired slice by slice, or takes this long.
        let is_by_slice = top.text(tags::MR_ACQUISITION_TYPE).as_deref() != Some("3D");
        let repetition = step(tags::REPETITION_TIME).filter(|&milliseconds| is_by_slice || milliseconds >= 500.0);
        let mut scan = Self {
            file,
            uid: top.text(tags::SOP_INSTANCE_UID),
            codec,
            deflated: elements.deflated,
            grid,
            size: [grid.rows, grid.columns],
            palette: None,
            slice_step: step(tags::SPACING_BETWEEN_SLICES),
            thickness: step(tags::SLICE_THICKNESS),
            period: repetition.or(step(tags::TEMPORAL_RESOLUTION)).map(|milliseconds| milliseconds / 1e3),
            frames_before: top.number(tags::CONCATENATION_FRAME_OFFSET_NUMBER).unwrap_or(0.0) as usize,
            role: Role::Slices,
            is_interpreted: is_interpreted(&[own, shared, top], &grid, codec),
            frames: frames(top, shared, &grid, extents).map_err(|problem| damaged(path, problem))?,
        };
        scan.interpret(top).map_err(|problem| Error::format(path, problem))?;
        Ok(scan)
    }

    pub fn is_mosaic(&self) -> bool {
        self.size != [self.grid.rows, self.grid.columns]
    }

    pub fn segmentation(&self) -> Option<&Segmentation> {
        if let Role::Segments(segmentation) = &self.role { Some(segmentation) } else { None }
    }

    /// Applies what its kind of image adds to plain frames.
    fn interpret(&mut self, top: &Attributes) -> Checked<()> {
        let total = [tags::TOTAL_PIXEL_MATRIX_ROWS, tags::TOTAL_PIXEL_MATRIX_COLUMNS].map(|tag| top.number(tag));
        if total.iter().zip(self.size).any(|(total, len)| total.is_some_and(|total| total != len as f64)) {
            return Err(
                "its frames are the tiles of a whole slide, which is not supported; convert it to OME-TIFF".into()
            );
        }
        if let Some(segmentation) = Segmentation::read(top, self)? {
            self.role = Role::Segments(segmentation);
            return Ok(());
        }
        if self.grid.colours == Colours::Palette {
            let problem =
                "its palette is incomplete, or has indirect segments, which are not supported; export it as RGB";
            self.palette = Some(Palette::read(top, &self.grid).ok_or(problem)?);
        }
        mosaic::unpack(top, self)?;
        let is_placed = self.frames.iter().all(|frame| frame.position.is_some() && frame.orientation.is_some());
        if self.frames.len() == 1 {
            return Ok(());
        } else if !is_placed && let Some(layout) = nuclear::layout(top, self)?.or_else(|| film::layout(top, self)) {
            self.role = Role::Arranged(layout);
        } else if top.bytes(tags::DOSE_GRID_SCALING).is_some() {
            self.role = Role::Volume;
        }
        Ok(())
    }
}

fn frame_count(top: &Attributes) -> Checked<usize> {
    let text = top.text(tags::NUMBER_OF_FRAMES).unwrap_or("1".into());
    let count = text.parse::<usize>().ok().filter(|&count| count <= MAX_FRAMES);
    Ok(count.ok_or_else(|| format!("the header claims {text:.20} frames"))?.max(1))
}

fn is_interpreted(groups: &[&Attributes], grid: &Grid, codec: Codec) -> bool {
    let has_mapping = |group: &&Attributes| {
        let has_two_scales = group.bytes(tags::DOSE_GRID_SCALING).and(group.bytes(tags::RESCALE_SLOPE)).is_some();
        let lists = [tags::MODALITY_LUT_SEQUENCE, tags::REAL_WORLD_VALUE_MAPPING_SEQUENCE, tags::SEGMENT_SEQUENCE];
        has_two_scales || lists.iter().any(|&tag| !group.items(tag).is_empty())
    };
    grid.colours == Colours::Ybr
        || (grid.colours == Colours::Rgb && codec == Codec::Jpeg)
        || groups.iter().any(has_mapping)
}

fn frames(top: &Attributes, shared: &Attributes, grid: &Grid, extents: Vec<Extent>) -> Checked<Vec<Frame>> {
    let groups = top.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE);
    if !groups.is_empty() && groups.len() < extents.len() {
        return Err(format!("the header claims {} frames, but describes {}", extents.len(), groups.len()));
    }
    let mut common = Description::default().overlaid(top, grid)?;
    // A position outside the functional groups is that of the first frame.
    let start = common.position.take();
    let common = common.overlaid(shared, grid)?;
    let offsets = top.numbers(tags::GRID_FRAME_OFFSET_VECTOR).filter(|offsets| offsets.len() == extents.len());
    let moved = |index: usize| match &offsets {
        Some(offsets) => {
            let (start, [x, y]) = (start?, common.orientation?);
            Some([0, 1, 2].map(|i| start[i] + normal(x, y)[i] * (offsets[index] - offsets[0])))
        }
        None => start.filter(|_| index == 0),
    };
    let shared = Arc::new(common.clone());
    let frame = |(index, extent): (usize, Extent)| {
        let about = match groups.get(index) {
            Some(own) => Arc::new(common.overlaid(own, grid)?),
            None => shared.clone(),
        };
        let position = about.position.or_else(|| moved(index));
        Ok(Frame { extent, corner: [0, 0], position, orientation: about.orientation, about })
    };
    extents.into_iter().enumerate().map(frame).collect()
}
