//! JPEG-LS, lossless and near-lossless (ITU-T T.87): the markers of a stream, and the order of its lines.

mod bits;
mod model;

use model::{Model, Presets};

use super::grid::Grid;

const FRAME: u8 = 0xf7;
const PRESETS: u8 = 0xf8;
const SCAN: u8 = 0xda;
const RESTART_INTERVAL: u8 = 0xdd;
const APPLICATION_8: u8 = 0xe8;

const EARLY: &str = "ends early";
const SENSELESS: &str = "cannot be decoded";

type Decoded<T> = Result<T, &'static str>;

struct Decoder<'a> {
    /// What is left of the stream.
    rest: &'a [u8],
    grid: &'a Grid,
    cells: &'a mut [u8],
    bits: u32,
    /// The identifier of each component, until it has been decoded.
    pending: Vec<Option<u8>>,
    presets: Presets,
    /// The lines between restart markers, or 0.
    interval: usize,
}

/// Fills `cells` with little-endian samples, and gives their bits. The error says what is wrong with the stream.
pub(super) fn decode(bytes: &[u8], grid: &Grid, cells: &mut [u8]) -> Decoded<u32> {
    let rest = bytes.strip_prefix(&[0xff, 0xd8]).ok_or(SENSELESS)?;
    let presets = Presets::default();
    let mut decoder = Decoder { rest, grid, cells, bits: 0, pending: Vec::new(), presets, interval: 0 };
    while decoder.pending.is_empty() || decoder.pending.iter().any(Option::is_some) {
        decoder.segment()?;
    }
    Ok(decoder.bits)
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| (number << 8) | usize::from(byte))
}

impl<'a> Decoder<'a> {
    fn marker(&mut self) -> Decoded<u8> {
        let fill = self.rest.iter().take_while(|&&byte| byte == 0xff).count();
        let marker = self.rest.split_off(..=fill).ok_or(EARLY)?[fill];
        if fill == 0 { Err(SENSELESS) } else { Ok(marker) }
    }

    fn segment(&mut self) -> Decoded<()> {
        let marker = self.marker()?;
        let len = number(self.rest.split_off(..2).ok_or(EARLY)?);
        let content = self.rest.split_off(..len.saturating_sub(2)).ok_or(EARLY)?;
        match (marker, content) {
            (FRAME, _) if self.pending.is_empty() => self.frame(content)?,
            (SCAN, _) => self.scan(content)?,
            (PRESETS, [1, values @ ..]) if values.len() == 10 => {
                let [greatest, low, middle, high, reset] =
                    std::array::from_fn(|i| number(&values[2 * i..][..2]) as i32);
                self.presets = Presets { greatest, thresholds: [low, middle, high], reset };
            }
            (RESTART_INTERVAL, _) if content.len() <= 4 => self.interval = number(content),
            (APPLICATION_8, [b'm', b'r', b'f', b'x', 1..=255]) => {
                return Err("has one of HP's colour transforms, which are not supported");
            }
            (PRESETS, [2..=4, ..]) => return Err("has a mapping table or an oversize frame, which are not supported"),
            (0xe0..=0xef | 0xfe, _) => {}
            _ => return Err(SENSELESS),
        }
        Ok(())
    }

    fn frame(&mut self, header: &[u8]) -> Decoded<()> {
        let Grid { rows, columns, samples, dtype, .. } = *self.grid;
        let (fixed, components) = header.split_at_checked(6).ok_or(EARLY)?;
        self.bits = fixed[0].into();
        let is_same = [number(&fixed[1..3]), number(&fixed[3..5]), components.len()] == [rows, columns, 3 * samples];
        if !is_same || !(2..=8 * dtype.size().min(2) as u32).contains(&self.bits) {
            return Err("does not match the header");
        }
        if samples > 1 && components.chunks(3).any(|component| component[1] != components[1]) {
            return Err("has subsampled components, which are not supported");
        }
        self.pending = components.chunks(3).map(|component| Some(component[0])).collect();
        Ok(())
    }

    fn scan(&mut self, header: &[u8]) -> Decoded<()> {
        let [_, ref components @ .., near, interleave @ ..=2, 0] = *header else { return Err(SENSELESS) };
        let mut samples = Vec::new();
        for component in components.chunks(2) {
            let sample = self.pending.iter().position(|&own| own == Some(component[0])).ok_or(SENSELESS)?;
            self.pending[sample] = None;
            samples.push(sample);
        }
        if samples.is_empty() || (interleave == 0 && samples.len() > 1) {
            return Err(SENSELESS);
        }
        let presets = self.presets.completed(self.bits, near.into()).ok_or(SENSELESS)?;
        let together = Vec::from_iter(samples.chunks(if interleave == 2 { samples.len() } else { 1 }));
        let interval = if self.interval == 0 { self.grid.rows } else { self.interval };
        for (count, first) in (0..self.grid.rows).step_by(interval).enumerate() {
            if count > 0 && usize::from(self.marker()?) != 0xd0 + (count - 1) % 8 {
                return Err(SENSELESS);
            }
            let model = Model::new(self.coded_data()?, presets, near.into());
            self.lines(model, &together, first..self.grid.rows.min(first.saturating_add(interval))).ok_or(SENSELESS)?;
        }
        Ok(())
    }

    /// The bytes up to the next marker.
    fn coded_data(&mut self) -> Decoded<&'a [u8]> {
        let len = self.rest.windows(2).position(|pair| pair[0] == 0xff && pair[1] >= 0x80).ok_or(EARLY)?;
        self.rest.split_off(..len).ok_or(EARLY)
    }

    /// Decodes some rows, each of which has a line for each set of samples that are coded `together`.
    fn lines(&mut self, mut model: Model<'_>, together: &[&[usize]], rows: std::ops::Range<usize>) -> Option<()> {
        let blank = vec![0; (self.grid.columns + 2) * together[0].len()];
        let mut aboves = vec![blank.clone(); together.len()];
        let mut run_states = vec![0; together.len()];
        let mut line = blank;
        for row in rows {
            for ((samples, above), run_state) in together.iter().zip(&mut aboves).zip(&mut run_states) {
                match samples.len() {
                    1 => model.line::<1>(above, &mut line, run_state),
                    2 => model.line::<2>(above, &mut line, run_state),
                    3 => model.line::<3>(above, &mut line, run_state),
                    _ => model.line::<4>(above, &mut line, run_state),
                }?;
                self.store(row, samples, &line[samples.len()..]);
                std::mem::swap(above, &mut line);
            }
        }
        Some(())
    }

    fn store(&mut self, row: usize, samples: &[usize], line: &[u16]) {
        let size = self.grid.dtype.size();
        let pixel = size * self.grid.samples;
        let cells = &mut self.cells[row * self.grid.columns * pixel..][..self.grid.columns * pixel];
        for (i, sample) in samples.iter().enumerate() {
            let pairs = cells[sample * size..].chunks_mut(pixel).zip(line[i..].iter().step_by(samples.len()));
            if size == 1 {
                pairs.for_each(|(cell, number)| cell[0] = *number as u8);
            } else {
                pairs.for_each(|(cell, number)| cell[..2].copy_from_slice(&number.to_le_bytes()));
            }
        }
    }
}
