//! NumPy's `.npy`: a signature, a Python dictionary as text, and a dense array.

use voxlane::{DType, Error, Result};

use crate::format::Target;
use crate::input::Input;
use crate::raw::{RawArray, RawReader, RawWriter};
use crate::staging::StagedFile;
use crate::writer::Encoder;
use crate::{Dataset, Format, Meta};

const SIGNATURE: &[u8] = b"\x93NUMPY";
/// The dictionary of an array of numbers takes a few hundred bytes at most.
const MAX_DICTIONARY: usize = 1 << 20;
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(SIGNATURE)
}

pub(crate) fn open(input: Input, head: &[u8]) -> Result<Dataset> {
    let array = describe(&input, head)?;
    Ok(Dataset::new(Format::Npy, Meta::guessed(array.shape.len()), RawReader::new(input, array)?))
}

/// The text of a header, without spaces.
struct Dictionary {
    text: String,
    /// Where the data starts.
    end: usize,
}

impl Dictionary {
    fn read(input: &Input, head: &[u8]) -> Result<Self> {
        let (start, len) = match head[SIGNATURE.len()..] {
            [1, _, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
            [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            [major @ (0 | 4..), ..] => {
                return Err(Error::format(
                    &input.path,
                    format!("NPY version {major} is unknown; save it as 1, 2 or 3"),
                ));
            }
            _ => return Err(input.damaged("the NPY header ends early")),
        };
        if len > MAX_DICTIONARY {
            return Err(input.damaged(format!("the NPY header claims to be {len} bytes long")));
        }
        let header = input.head(start + len)?;
        let text = header.get(start..start + len).ok_or_else(|| input.damaged("the NPY header ends early"))?;
        let text = String::from_utf8_lossy(text).replace('"', "'").split_whitespace().collect();
        Ok(Self { text, end: start + len })
    }
}

/// Whether the array holds text, objects or dates.
pub(crate) fn is_of_other_type(input: &Input, head: &[u8]) -> bool {
    let is_other =
        |text: &str| enclosed(text, "descr", '\'', '\'').is_some_and(|code| code.contains(['U', 'S', 'O', 'M']));
    recognises(head) && Dictionary::read(input, head).is_ok_and(|dictionary| is_other(&dictionary.text))
}

/// Reads the header of an array in `input` that starts with `head`.
pub(crate) fn describe(input: &Input, head: &[u8]) -> Result<RawArray> {
    let Dictionary { text, end } = Dictionary::read(input, head)?;
    let unsupported = |what: &str| {
        let remedy = "save an array of bools, integers or real numbers of up to 64 bits";
        Error::format(&input.path, format!("{what} is not supported; {remedy}"))
    };
    if entry(&text, "descr").is_some_and(|rest| rest.starts_with(['[', '('])) {
        return Err(unsupported("a structured type"));
    }
    let lacking = |key: &str| input.damaged(format!("the NPY header has no valid '{key}'"));
    let code = enclosed(&text, "descr", '\'', '\'').ok_or_else(|| lacking("descr"))?;
    let dtype = dtype_of(code).ok_or_else(|| {
        unsupported(&match code.chars().find(char::is_ascii_alphabetic) {
            Some('O') => "the object type".into(),
            Some('c') => "a complex type".into(),
            _ => format!("the type {:?}", code.chars().take(20).collect::<String>()),
        })
    })?;
    let fortran_order = match entry(&text, "fortran_order") {
        Some(rest) if rest.starts_with("True") => true,
        Some(rest) if rest.starts_with("False") => false,
        _ => return Err(lacking("fortran_order")),
    };
    // Python 2 wrote lengths such as `3L`.
    let lengths = |list: &str| list.split_terminator(',').map(|len| len.trim_end_matches('L').parse().ok()).collect();
    let shape: Vec<usize> = enclosed(&text, "shape", '(', ')').and_then(lengths).ok_or_else(|| lacking("shape"))?;

    let big_endian = code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
    Ok(RawArray { dtype, shape, offset: end as u64, big_endian, fortran_order, scale: None })
}

/// The text from the value of `key` on.
fn entry<'a>(dictionary: &'a str, key: &str) -> Option<&'a str> {
    Some(dictionary.split_once(&format!("'{key}':"))?.1)
}

/// The value of `key`, without the marks around it.
fn enclosed<'a>(dictionary: &'a str, key: &str, open: char, close: char) -> Option<&'a str> {
    Some(entry(dictionary, key)?.strip_prefix(open)?.split_once(close)?.0)
}

/// The type that NumPy calls by a code such as `<u2`.
pub(crate) fn dtype_of(code: &str) -> Option<DType> {
    DType::ALL.iter().copied().find(|&dtype| type_code(dtype) == code.trim_start_matches(['<', '>', '|', '=']))
}

/// NumPy's code for a type, without the byte order.
fn type_code(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", dtype.size())
}

/// All that comes before the elements of an array in C order.
pub(crate) fn header(dtype: DType, shape: &[usize]) -> Vec<u8> {
    let order = match dtype.size() {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    let code = type_code(dtype);
    let lengths: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let dictionary = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({lengths}), }}");
    let start = SIGNATURE.len() + 4;
    let len = (start + dictionary.len() + 1).next_multiple_of(ALIGNMENT) - start;
    let text = format!("{dictionary:width$}\n", width = len - 1);
    [SIGNATURE, &[1, 0], &(len as u16).to_le_bytes(), text.as_bytes()].concat()
}

pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let header = header(target.dtype, target.shape);
    let staged = StagedFile::create(target.path, target.options)?;
    Ok(Box::new(RawWriter::new(staged, &header, target.dtype, target.shape, false)?))
}
