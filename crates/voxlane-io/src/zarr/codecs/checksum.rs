//! The codecs that add a checksum.

use std::io;

use serde_json::Value;

/// The bytes of each, which are little-endian.
pub(super) const LEN: usize = 4;

#[derive(Clone, Copy)]
pub(in crate::zarr) struct Checksum {
    kind: Kind,
    is_first: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Adler32,
    Crc32,
    Crc32c,
    Fletcher32,
    /// With the number that it starts from.
    Lookup3(u32),
}

impl Checksum {
    pub fn named(name: &str, settings: &Value) -> Option<Self> {
        let kind = match name {
            "adler32" => Kind::Adler32,
            "crc32" => Kind::Crc32,
            "crc32c" => Kind::Crc32c,
            "fletcher32" => Kind::Fletcher32,
            "jenkins_lookup3" if settings["prefix"].is_null() => {
                Kind::Lookup3(settings["initval"].as_u64().unwrap_or(0) as u32)
            }
            _ => return None,
        };
        let is_first_by_default = matches!(kind, Kind::Adler32 | Kind::Crc32);
        Some(Self { kind, is_first: settings["location"].as_str().map_or(is_first_by_default, |at| at == "start") })
    }

    pub fn is_first(self) -> bool {
        self.is_first
    }

    /// The bytes without it, if it is theirs.
    pub(super) fn strip(self, bytes: &[u8]) -> io::Result<&[u8]> {
        let parts = match self.is_first {
            true => bytes.split_first_chunk::<LEN>(),
            false => bytes.split_last_chunk().map(|(content, stored)| (stored, content)),
        };
        let (stored, content) = parts.ok_or(io::ErrorKind::UnexpectedEof)?;
        let sum = match self.kind {
            Kind::Adler32 => adler2::adler32_slice(content),
            Kind::Crc32 => {
                let mut crc = flate2::Crc::new();
                crc.update(content);
                crc.sum()
            }
            Kind::Crc32c => crc32c::crc32c(content),
            Kind::Fletcher32 => fletcher32(content),
            Kind::Lookup3(seed) => lookup3(content, seed),
        };
        if sum == u32::from_le_bytes(*stored) { Ok(content) } else { Err(io::Error::other("the checksum is invalid")) }
    }
}

/// As HDF5 has it: of big-endian words, and with 65535 for any other multiple of it than 0.
fn fletcher32(bytes: &[u8]) -> u32 {
    let reduced = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 };
    let (mut low, mut high) = (0, 0);
    for block in bytes.chunks(1 << 20) {
        let (words, odd) = block.as_chunks::<2>();
        for word in words.iter().copied().chain(odd.iter().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (reduced(low), reduced(high));
    }
    (high << 16 | low) as u32
}

/// Bob Jenkins's hash, which stirs three words after adding each twelve bytes to them.
fn lookup3(bytes: &[u8], seed: u32) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32).wrapping_add(seed); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        let mut padded = [0; 12];
        padded[..block.len()].copy_from_slice(block);
        for (word, added) in state.iter_mut().zip(padded.as_chunks().0) {
            *word = word.wrapping_add(u32::from_le_bytes(*added));
        }
        let [a, b, c] = state;
        state = if blocks.peek().is_some() {
            let stir = |[a, b, c]: [u32; 3], turn| [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(turn)];
            [4, 6, 8, 16, 19, 4].into_iter().fold([a, b, c], stir)
        } else {
            let stir = |[a, b, c]: [u32; 3], turn| [b, c, (a ^ c).wrapping_sub(c.rotate_left(turn))];
            [14, 11, 25, 16, 4, 14, 24].into_iter().fold([c, a, b], stir)
        };
    }
    state[2]
}
