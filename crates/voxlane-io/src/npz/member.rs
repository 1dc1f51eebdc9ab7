//! One array in an archive.

use voxlane::{DType, Error, Result, ViewMut};

use super::ENDING;
use crate::archive::{Member, Zip};
use crate::dataset::Decoder;
use crate::input::{Input, Packing};
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, npy};

/// Enough of a header to tell its version and length.
const HEAD: usize = 12;

/// An array whose header has been read.
pub(super) struct Stored<'a> {
    zip: &'a Zip,
    member: Member,
    pub array: RawArray,
}

fn member(zip: &Zip, name: &str) -> Result<Member> {
    let missing = || Error::format(&zip.input.path, format!("there is no array {name:?}; check the file's name"));
    zip.member(&format!("{name}{ENDING}"))?.ok_or_else(missing)
}

/// The member as if it were a compressed NPY file.
fn content(zip: &Zip, member: Member) -> Result<Input> {
    Ok(zip.input.try_clone()?.packed_from(member.start, Packing::Zip(member)))
}

/// Whether the array `name` holds text, objects or dates.
pub(super) fn is_of_other_type(zip: &Zip, name: &str) -> bool {
    let input = member(zip, name).and_then(|member| content(zip, member));
    input.is_ok_and(|input| input.head(HEAD).is_ok_and(|head| npy::is_of_other_type(&input, &head)))
}

impl<'a> Stored<'a> {
    pub fn find(zip: &'a Zip, name: &str) -> Result<Self> {
        let member = member(zip, name)?;
        let input = content(zip, member)?;
        let head = input.head(HEAD)?;
        if !npy::recognises(&head) {
            return Err(input.damaged(format!("{name:?} is not an NPY array")));
        }
        let array = npy::describe(&input, &head)?;
        let bytes = array.shape.iter().fold(array.dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        if array.offset.checked_add(bytes) != Some(member.len) {
            return Err(input.damaged(format!("{name:?} does not fit its shape {:?}", array.shape)));
        }
        Ok(Self { zip, member, array })
    }

    /// The bytes of its header and elements.
    pub fn len(&self) -> u64 {
        self.member.len
    }

    pub fn open(self) -> Result<Dataset> {
        let Self { zip, member, array } = self;
        let meta = Meta::guessed(array.shape.len());
        let in_place = RawArray { offset: member.start + array.offset, shape: array.shape.clone(), ..array };
        let whole = RawReader::new(content(zip, member)?, array)?;
        if member.is_deflated {
            return Ok(Dataset::new(Format::Npz, meta, whole));
        }
        Ok(Dataset::new(Format::Npz, meta, InPlace { whole, boxes: RawReader::new(zip.input.try_clone()?, in_place)? }))
    }
}

/// An uncompressed array, whose checksum can be tested only when it is read whole.
struct InPlace {
    whole: RawReader,
    boxes: RawReader,
}

impl Decoder for InPlace {
    fn shape(&self) -> &[usize] {
        self.whole.shape()
    }

    fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        if into.shape() == self.shape() { &self.whole } else { &self.boxes }.read(start, into, stop)
    }

    fn check_unchanged(&self) -> Result<()> {
        self.whole.check_unchanged()
    }
}
