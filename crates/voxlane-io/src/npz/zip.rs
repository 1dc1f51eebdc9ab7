//! Writing a ZIP archive of uncompressed members.

use std::io::{self, ErrorKind, Write};

use voxlane::check_stop;

use super::{CENTRAL, END, LOCAL, PIECE};

/// The version of the format that a reader needs.
const VERSION: u16 = 20;
const UTF8_NAMES: u16 = 1 << 11;
/// 1 January 1980, the earliest that there is.
const DATE: u16 = (1 << 5) | 1;

pub(super) struct Writer<'a> {
    file: &'a mut dyn Write,
    written: usize,
    directory: Vec<u8>,
    members: usize,
}

/// A size or count as its field holds it. The field's largest value is a marker.
fn field<T: TryFrom<usize>>(value: usize) -> io::Result<T> {
    let problem = "an NPZ file takes less than 4 GiB and 65535 arrays; save them as separate .npy files";
    T::try_from(value + 1)
        .and_then(|_| T::try_from(value))
        .map_err(|_| io::Error::new(ErrorKind::FileTooLarge, problem))
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a mut dyn Write) -> Self {
        Self { file, written: 0, directory: Vec::new(), members: 0 }
    }

    /// Adds a member whose content is `parts`, one after another. A request to stop comes inside the error.
    pub fn add(&mut self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let (size, offset) = (field::<u32>(len)?, field::<u32>(self.written)?);
        let pieces = || {
            let all = parts.iter().flat_map(|part| part.chunks(PIECE));
            all.map(|piece| check_stop().map(|()| piece).map_err(io::Error::other))
        };
        let mut crc = flate2::Crc::new();
        pieces().try_for_each(|piece| piece.map(|piece| crc.update(piece)))?;
        // What the member's own header and the directory both say.
        let described = [
            [VERSION, UTF8_NAMES, 0, 0, DATE].map(u16::to_le_bytes).concat(),
            [crc.sum(), size, size].map(u32::to_le_bytes).concat(),
            [field::<u16>(name.len())?, 0].map(u16::to_le_bytes).concat(),
        ]
        .concat();
        let header = [LOCAL, &described, name.as_bytes()].concat();
        self.file.write_all(&header)?;
        pieces().try_for_each(|piece| self.file.write_all(piece?))?;
        let entry = [CENTRAL, &VERSION.to_le_bytes(), &described, &[0; 10], &offset.to_le_bytes(), name.as_bytes()];
        self.directory.extend(entry.concat());
        (self.written, self.members) = (self.written + header.len() + len, self.members + 1);
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        let counts = [0, 0, field::<u16>(self.members)?, field(self.members)?].map(u16::to_le_bytes).concat();
        let place = [field::<u32>(self.directory.len())?, field(self.written)?].map(u32::to_le_bytes).concat();
        self.file.write_all(&[&self.directory, END, &counts, &place, &[0; 2]].concat())
    }
}
