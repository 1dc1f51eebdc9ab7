//! The elements of NRRD or MetaImage as text.

use std::io::{self, BufReader, BufWriter, Read, Write};

use voxlane::{DType, Error, Result};

use crate::input::Input;
use crate::raw::RawArray;
use crate::stop::Stop;

/// The most bytes of one number and the blanks before it.
const MAX_WORD: usize = 4096;

/// Parses the text of `array` into a temporary file of elements in this machine's byte order.
pub(crate) fn to_binary(text: &Input, array: &RawArray, stop: &Stop) -> Result<Input> {
    let (dtype, shape) = (array.dtype, &array.shape);
    let count = shape.iter().fold(1u64, |count, &len| count.saturating_mul(len as u64));
    text.check_holds(u128::from(array.offset) + 2 * u128::from(count) - 1, &format!("the shape {shape:?} as text"))?;
    let no_room = |error| Error::io(std::env::temp_dir(), error);
    let mut binary = BufWriter::new(tempfile::tempfile().map_err(no_room)?);
    let mut stream = BufReader::new(text.stream());
    io::copy(&mut stream.by_ref().take(array.offset), &mut io::sink()).map_err(|error| text.error(error))?;
    let (mut bytes, mut word) = (stream.bytes(), String::new());
    for done in 0..count {
        if done.is_multiple_of(1 << 16) {
            stop.check()?;
        }
        word.clear();
        for (len, byte) in bytes.by_ref().enumerate() {
            match byte.map_err(|error| text.error(error))? {
                _ if len == MAX_WORD => return Err(text.damaged(format!("value {} does not end", done + 1))),
                byte if !byte.is_ascii_whitespace() && byte != b',' => word.push(byte.into()),
                _ if word.is_empty() => {}
                _ => break,
            }
        }
        if word.is_empty() {
            return Err(text.damaged(format!("the text ends after {done} of its {count} values")));
        }
        let invalid =
            || text.damaged(format!("value {}, \"{:.40}\", is no {dtype}", done + 1, word.escape_debug().to_string()));
        store(dtype, &word, &mut binary).ok_or_else(invalid)?.map_err(no_room)?;
    }
    Input::spooled(&text.path, binary.into_inner().map_err(|error| no_room(error.into_error()))?).map_err(no_room)
}

/// Writes the element that `word` stands for, if `dtype` has one.
fn store(dtype: DType, word: &str, to: &mut impl Write) -> Option<io::Result<()>> {
    Some(match dtype {
        DType::I8 => to.write_all(&word.parse::<i8>().ok()?.to_ne_bytes()),
        DType::U8 => to.write_all(&word.parse::<u8>().ok()?.to_ne_bytes()),
        DType::I16 => to.write_all(&word.parse::<i16>().ok()?.to_ne_bytes()),
        DType::U16 => to.write_all(&word.parse::<u16>().ok()?.to_ne_bytes()),
        DType::I32 => to.write_all(&word.parse::<i32>().ok()?.to_ne_bytes()),
        DType::U32 => to.write_all(&word.parse::<u32>().ok()?.to_ne_bytes()),
        DType::I64 => to.write_all(&word.parse::<i64>().ok()?.to_ne_bytes()),
        DType::U64 => to.write_all(&word.parse::<u64>().ok()?.to_ne_bytes()),
        DType::F32 => to.write_all(&word.parse::<f32>().ok()?.to_ne_bytes()),
        _ => to.write_all(&word.parse::<f64>().ok()?.to_ne_bytes()),
    })
}
