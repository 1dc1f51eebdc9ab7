//! The bytes of an MRC header. Each field is named by its offset.

use voxlane::DType;

use crate::meta::Vector;

pub(super) const LEN: usize = 1024;
/// The number of columns, rows and sections.
pub(super) const SIZE: usize = 0;
pub(super) const MODE: usize = 12;
/// The index of the first column, row and section.
pub(super) const START: usize = 16;
/// The voxels per cell along x, y and z.
pub(super) const SAMPLES: usize = 28;
pub(super) const CELL: usize = 40;
pub(super) const ANGLES: usize = 52;
/// Which of x, y and z the columns, rows and sections run along, from 1.
const AXES: usize = 64;
/// The minimum, maximum and mean.
pub(super) const RANGE: usize = 76;
pub(super) const SPACE_GROUP: usize = 88;
/// The bytes of the extended header.
pub(super) const EXTENDED: usize = 92;
const VERSION: usize = 108;
/// IMOD's stamp and its flags.
const IMOD: usize = 152;
pub(super) const ORIGIN: usize = 196;
const STAMP: usize = 208;
const MACHINE: usize = 212;
pub(super) const DEVIATION: usize = 216;
const LABEL_COUNT: usize = 220;
const LABELS: usize = 224;
const LABEL_LEN: usize = 80;

pub(super) const MODES: &[(i32, DType)] =
    &[(0, DType::I8), (1, DType::I16), (2, DType::F32), (6, DType::U16), (12, DType::F16)];

/// Whether `head` has the stamp of files since 2000, and is not text that happens to.
pub(super) fn is_stamped(head: &[u8]) -> bool {
    matches!(head.get(STAMP..MACHINE), Some(b"MAP " | b"MAP\0")) && head[MODE + 1..MODE + 3] == [0, 0]
}

pub(super) struct Header {
    pub bytes: [u8; LEN],
    pub big_endian: bool,
}

impl Header {
    /// A header of MRC2014 in this machine's byte order, with columns along x and rows along y.
    pub fn new() -> Self {
        let mut header = Self { bytes: [0; LEN], big_endian: cfg!(target_endian = "big") };
        header.bytes[STAMP..MACHINE].copy_from_slice(b"MAP ");
        header.bytes[MACHINE..MACHINE + 2].fill(if header.big_endian { 0x11 } else { 0x44 });
        header.set_integers(AXES, &[1, 2, 3]);
        header.set_integers(VERSION, &[20141]);
        header
    }

    /// The header at the start of `head`, if all of it is there. The machine stamp is often missing or wrong, so it
    /// only decides between byte orders that make equal sense.
    pub fn parse(head: &[u8]) -> Option<Self> {
        let bytes = *head.first_chunk::<LEN>()?;
        let sense = |header: &Self| {
            let is_stamped = header.big_endian == (bytes[MACHINE] == 0x11);
            (header.has_mode(), header.axis_order().is_some(), header.has_size(), is_stamped)
        };
        [false, true].map(|big_endian| Self { bytes, big_endian }).into_iter().max_by_key(sense)
    }

    fn has_mode(&self) -> bool {
        matches!(self.integers(MODE), [0..=4 | 6 | 12 | 16 | 101])
    }

    fn has_size(&self) -> bool {
        self.integers::<3>(SIZE).iter().all(|len| (1..1 << 24).contains(len))
    }

    /// Whether the numbers alone mark this as a header.
    pub fn is_plausible(&self) -> bool {
        let is_length = |length: &f64| (0.0..1e12).contains(length);
        let has_cell = self.reals(CELL).iter().all(is_length);
        self.has_mode() && self.has_size() && self.axis_order().is_some() && has_cell
    }

    /// Which of x, y and z the columns, rows and sections run along, from 0.
    pub fn axis_order(&self) -> Option<[usize; 3]> {
        let axes = self.integers::<3>(AXES);
        (1..=3).all(|axis| axes.contains(&axis)).then(|| axes.map(|axis| axis as usize - 1))
    }

    /// Whether it follows the standard of 2014.
    pub fn is_2014(&self) -> bool {
        matches!(self.integers(VERSION), [20140..30000])
    }

    /// The flags of a file that has IMOD's stamp.
    pub fn imod_flags(&self) -> Option<i32> {
        let [stamp, flags] = self.integers(IMOD);
        (stamp == i32::from_le_bytes(*b"IMOD")).then_some(flags)
    }

    pub fn labels(&self) -> Vec<String> {
        let [count] = self.integers(LABEL_COUNT);
        let labels = self.bytes[LABELS..].chunks_exact(LABEL_LEN).take(count as usize);
        labels.map(|label| String::from_utf8_lossy(label).trim_end_matches([' ', '\0']).into()).collect()
    }

    /// Sets up to ten labels, which hold only so much of plain ASCII.
    pub fn set_labels(&mut self, labels: &[String]) {
        self.set_integers(LABEL_COUNT, &[labels.len() as i32]);
        for (bytes, label) in self.bytes[LABELS..].chunks_exact_mut(LABEL_LEN).zip(labels) {
            let text = label.chars().map(|letter| if matches!(letter, ' '..='~') { letter as u8 } else { b'?' });
            bytes.fill(b' ');
            bytes.iter_mut().zip(text).for_each(|(byte, letter)| *byte = letter);
        }
    }

    pub fn short(&self, field: usize) -> i16 {
        let bytes = [self.bytes[field], self.bytes[field + 1]];
        if self.big_endian { i16::from_be_bytes(bytes) } else { i16::from_le_bytes(bytes) }
    }

    pub fn integers<const N: usize>(&self, field: usize) -> [i32; N] {
        let words = self.bytes[field..].as_chunks::<4>().0;
        std::array::from_fn(
            |i| if self.big_endian { i32::from_be_bytes(words[i]) } else { i32::from_le_bytes(words[i]) },
        )
    }

    pub fn reals(&self, field: usize) -> Vector {
        self.integers(field).map(|bits| f32::from_bits(bits as u32).into())
    }

    pub fn set_integers(&mut self, field: usize, numbers: &[i32]) {
        self.bytes[field..][..size_of_val(numbers)].copy_from_slice(bytemuck::cast_slice(numbers));
    }

    pub fn set_reals(&mut self, field: usize, numbers: &[f64]) {
        self.set_integers(field, &Vec::from_iter(numbers.iter().map(|&number| (number as f32).to_bits() as i32)));
    }
}
