//! The attributes of a group or dataset, as JSON values.

use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::{MSG_ATTRIBUTE, MSG_ATTRIBUTE_INFO, MSG_DATASPACE, MSG_DATATYPE};
use hdf5_reader::messages::{attribute_info, dataspace};
use serde_json::{Map, Value};
use voxlane::{Result, Scalar};

use super::element::{Element, text};
use super::file::{File, Parsed, invalid};
use super::object::Object;

/// A longer list says nothing about an image, and is left out.
const MAX_VALUES: usize = 1024;
/// Longer text is cut.
const MAX_TEXT: usize = 1 << 16;

/// Numbers, text and the addresses of objects, by name. A list of one number or text is that alone.
#[derive(Default)]
pub(super) struct Attributes(pub Map<String, Value>);

impl Attributes {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().map(str::trim)
    }

    /// A number, also if it is given as text.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.as_f64().or_else(|| self.text(name)?.parse().ok())
    }

    /// The values of a list, of any length.
    pub fn list(&self, name: &str) -> &[Value] {
        match self.0.get(name) {
            Some(Value::Array(values)) => values,
            value => value.map_or(&[], std::slice::from_ref),
        }
    }
}

fn json(number: Scalar) -> Value {
    match number {
        Scalar::Int(whole) => i64::try_from(whole).map_or_else(|_| (whole as u64).into(), Value::from),
        Scalar::Float(value) if value.is_finite() => value.into(),
        Scalar::Float(value) => value.to_string().replace("inf", "Infinity").into(),
    }
}

/// The bytes in the heap that the next element refers to, whose items have `item_size` bytes each.
fn from_heap(file: &File, cursor: &mut Cursor<'_>, item_size: usize) -> Parsed<Vec<u8>> {
    let len = (cursor.read_u32_le()? as usize * item_size).min(MAX_TEXT);
    let address = cursor.read_offset(file.offset_size)?;
    let index = cursor.read_u32_le()?;
    if len == 0 || address == 0 {
        return Ok(Vec::new());
    }
    let mut cache = file.cache.lock();
    let heap = match cache.heap.take() {
        Some((latest, heap)) if latest == address => heap,
        _ => GlobalHeapCollection::parse_at_storage(file, address, file.offset_size, file.length_size)?,
    };
    let bytes = heap.get_object(index as u16).and_then(|object| object.data.get(..len)).map(Vec::from);
    cache.heap = Some((address, heap));
    bytes.map_or_else(|| invalid("the value of an attribute is lost"), Ok)
}

fn value(file: &File, element: Element, count: usize, cursor: &mut Cursor<'_>) -> Parsed<Option<Value>> {
    match element {
        // Imaris writes text as a list of its letters.
        Element::Text(1) => return Ok(Some(text(cursor.read_bytes(count)?).into())),
        Element::Exotic(_) | Element::Other => return Ok(None),
        _ if count > MAX_VALUES => return Ok(None),
        _ => {}
    }
    let next = |_| match element {
        Element::Number(number) => Ok(json(number.value(cursor.read_bytes(number.dtype.size())?))),
        Element::Text(len) => Ok(text(cursor.read_bytes(len)?).into()),
        Element::HeapText => Ok(text(&from_heap(file, cursor, 1)?).into()),
        _ => {
            let addresses = from_heap(file, cursor, file.offset_size.into())?;
            let address = |bytes| Cursor::new(bytes).read_offset(file.offset_size);
            addresses.chunks_exact(file.offset_size.into()).map(address).collect()
        }
    };
    let mut values = (0..count).map(next).collect::<Parsed<Vec<Value>>>()?;
    Ok(if count == 1 && element != Element::References { values.pop() } else { Some(values.into()) })
}

impl Object {
    /// The name and value in an attribute message, unless the value is of another kind.
    fn attribute(&self, message: &[u8]) -> Parsed<Option<(String, Value)>> {
        let mut cursor = Cursor::new(message);
        let (padding, shared) = match (cursor.read_u8()?, cursor.read_u8()?) {
            (1, _) => (8, 0),
            (2 | 3, flags) => (1, flags),
            (version, _) => return invalid(format!("an attribute has the version {version}")),
        };
        let [name_len, type_len, space_len] = [cursor.read_u16_le()?, cursor.read_u16_le()?, cursor.read_u16_le()?];
        cursor.skip(usize::from(message[0] == 3))?;
        let mut part = |len: u16| cursor.read_bytes(usize::from(len).next_multiple_of(padding));
        let name = text(part(name_len)?);
        let own = |kind, flag: u8, bytes: &[u8]| match shared & flag {
            0 => Ok(bytes.to_vec()),
            _ => self.shared(kind, bytes),
        };
        let element = Element::parse(&own(MSG_DATATYPE, 1, part(type_len)?)?)?;
        let count = self.parsed(&own(MSG_DATASPACE, 2, part(space_len)?)?, dataspace::parse)?.num_elements()?;
        Ok(value(&self.file, element, count as usize, &mut cursor)?.map(|value| (name, value)))
    }

    pub fn attributes(&self) -> Result<Attributes> {
        self.file.parse(|| {
            let mut bodies = self.bodies(MSG_ATTRIBUTE)?;
            if let Some(dense) = self.message(MSG_ATTRIBUTE_INFO, attribute_info::parse)? {
                bodies.extend(self.dense_bodies(dense.fractal_heap_address, dense.btree_name_index_address)?);
            }
            let attributes = bodies.iter().filter_map(|body| self.attribute(body).transpose());
            attributes.collect::<Parsed<_>>().map(Attributes)
        })
    }

    /// The attributes of the object at `path`; none if there is no such object.
    pub fn attributes_of(&self, path: &str) -> Result<Attributes> {
        self.find(path)?.map_or_else(|| Ok(Attributes::default()), |object| object.attributes())
    }
}
