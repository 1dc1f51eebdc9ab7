//! A dataset of the file, here called a variable: its shape and type, and where its elements lie.

use hdf5_reader::messages::layout::{self, DataLayout};
use hdf5_reader::messages::{self, dataspace, fill_value, filter_pipeline};
use voxlane::{Error, MAX_AXES, Result};

use super::element::{Element, Number};
use super::file::{Parsed, invalid};
use super::filters::Filters;
use super::index::Index;
use super::object::Object;
use super::voxels::{Place, Voxels};
use crate::Series;

/// The elements of a piece of a variable that has no chunks of its own.
const PIECE: usize = 1 << 20;
/// The class of layout whose elements are those of other datasets.
const VIRTUAL: u8 = 3;

#[derive(Clone)]
pub(super) struct Variable {
    pub object: Object,
    /// Its path in the file.
    pub name: String,
    pub shape: Vec<usize>,
    /// The shape that it may grow to, with `u64::MAX` for no limit.
    pub max_shape: Vec<u64>,
    pub element: Element,
}

/// The shape of the runs of about [`PIECE`] elements that an array is cut into.
fn piece(shape: &[usize]) -> Vec<usize> {
    let room = |axis: usize| shape[axis + 1..].iter().fold(PIECE, |room, len| room / len);
    (0..shape.len()).map(|axis| room(axis).clamp(1, shape[axis])).collect()
}

impl Variable {
    pub fn new(object: Object, name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        object.file.clone().parse(|| {
            let space = object.message(messages::MSG_DATASPACE, dataspace::parse)?;
            let (Some(space), Some(datatype)) = (space, object.bodies(messages::MSG_DATATYPE)?.pop()) else {
                return invalid(format!("{name:?} has no shape or no type"));
            };
            let max_shape = space.max_dims.unwrap_or_else(|| space.dims.clone());
            if space.dims.iter().zip(&max_shape).any(|(len, most)| len > most) {
                return invalid(format!("{name:?} has the shape {:?}, but at most {max_shape:?}", space.dims));
            }
            let shape = space.dims.iter().map(|&len| len as usize).collect();
            Ok(Self { object, name, shape, max_shape, element: Element::parse(&datatype)? })
        })
    }

    pub fn series(&self) -> Series {
        Series::of_array(&self.name, &self.shape, self.element)
    }

    fn number(&self) -> Result<Number> {
        let problem = match self.element {
            _ if self.shape.is_empty() => "is a single value".into(),
            _ if self.shape.len() > MAX_AXES => format!("has more than {MAX_AXES} axes"),
            Element::Number(number) => return Ok(number),
            other => format!("holds {other}"),
        };
        let remedy = "choose a dataset of integers or floats with series=, or convert this one with h5py";
        Err(Error::format(self.object.file.path(), format!("{:?} {problem}; {remedy}", self.name)))
    }

    /// The bytes of the element that stands wherever nothing was written; none for zero.
    fn fill(&self, number: Number) -> Parsed<Vec<u8>> {
        let new = self.object.message(messages::MSG_FILL_VALUE, fill_value::parse_new);
        // The first version gives an undefined value a size of -1.
        let is_undefined = |body: &Vec<u8>| matches!(body[..], [1, _, _, _, 255, 255, 255, 255, ..]);
        let message = match new {
            Err(_) if self.object.bodies(messages::MSG_FILL_VALUE)?.iter().any(is_undefined) => None,
            Ok(None) => self.object.message(messages::MSG_FILL_VALUE_OLD, fill_value::parse_old)?,
            new => new?,
        };
        match message.and_then(|message| message.value) {
            Some(fill) if fill.len() != number.dtype.size() => invalid("a fill value has the wrong size"),
            fill => Ok(fill.unwrap_or_default()),
        }
    }

    /// The shape of its pieces, and their place, from the layout `message`.
    fn pieces(&self, number: Number, message: &[u8]) -> Parsed<(Vec<usize>, Place)> {
        let file = &self.object.file;
        let bytes = self.shape.iter().fold(number.dtype.size(), |bytes, &len| bytes.saturating_mul(len));
        let sides = Vec::from_iter(self.shape.iter().map(|&len| len.max(1)));
        Ok(match self.object.parsed(message, layout::parse)?.layout {
            DataLayout::Compact { data } if data.len() == bytes => (sides, Place::Header(data)),
            DataLayout::Contiguous { address, .. } if !file.is_defined(address) => (piece(&sides), Place::Nowhere),
            DataLayout::Contiguous { address, size } if message[0] < 3 || size >= bytes as u64 => {
                file.check_holds(address, bytes as u64)?;
                (piece(&sides), Place::Contiguous(address))
            }
            DataLayout::Chunked { address, mut dims, element_size, chunk_indexing } => {
                // The later versions end the shape of a chunk with the size of an element.
                let size = if chunk_indexing.is_some() { dims.pop() } else { Some(element_size) };
                if dims.len() != self.shape.len() || dims.contains(&0) || size != Some(number.dtype.size() as u32) {
                    return invalid(format!("{:?} cannot have chunks of {dims:?}", self.name));
                }
                let chunk = dims.iter().map(|&side| side as usize).collect();
                let has_plain_edges = chunk_indexing.is_some() && message[2] & 1 != 0;
                let index = Index::new(self, address, dims, chunk_indexing);
                (
                    chunk,
                    if file.is_defined(address) { Place::Chunks { index, has_plain_edges } } else { Place::Nowhere },
                )
            }
            _ => return invalid(format!("{:?} has too few bytes for the shape {:?}", self.name, self.shape)),
        })
    }

    /// Its elements, unless they are of a kind that is not read here.
    pub fn voxels(&self) -> Result<Voxels> {
        let Self { object, name, .. } = self;
        let file = &object.file;
        let number = self.number()?;
        let mut layout = file.parse(|| object.bodies(messages::MSG_DATA_LAYOUT))?.pop().unwrap_or_default();
        match layout[..] {
            [4 | 5, VIRTUAL, ..] => return Err(file.refuse(format!("{name:?} is a virtual dataset"))),
            _ if object.has(messages::MSG_EXTERNAL_FILES) => {
                return Err(file.refuse(format!("{name:?} has external storage, in files of raw data")));
            }
            // `hdf5_reader` misreads version 2, which is laid out as version 1 is.
            [2, ..] => layout[0] = 1,
            _ => {}
        }
        let pipeline = file.parse(|| object.message(messages::MSG_FILTER_PIPELINE, filter_pipeline::parse))?;
        let filters = Filters::new(self, pipeline.map_or_else(Vec::new, |pipeline| pipeline.filters))?;
        let fill = file.parse(|| self.fill(number))?;
        let (chunk, place) = file.parse(|| self.pieces(number, &layout))?;
        Ok(Voxels { file: file.clone(), number, shape: self.shape.clone(), chunk, place, filters, fill })
    }
}
