//! The runner's promises to sinks.

use super::*;
use crate::{Array, DType};

/// Holds all before plane 16, and notes what it is given.
struct Chunked(Array, Vec<(Vec<usize>, Vec<usize>)>);

impl Sink for Chunked {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        self.1.push((start.to_vec(), from.shape().to_vec()));
        self.0.write(start, from)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(vec![16, 32, 32])
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        start[0] + shape[0] <= 16
    }
}

#[test]
fn blocks_are_whole_chunks_and_those_held_are_skipped() {
    let shape = [50, 100, 70];
    let input = Array::from_slice(&vec![7u8; 350_000], &shape).unwrap();
    let mut sink = Chunked(Array::zeros(DType::U8, &shape).unwrap(), Vec::new());
    copy(&input, &mut sink, Options::new().memory(600_000)).unwrap();
    assert!(sink.1.len() > 3 && sink.1.iter().all(|(start, _)| start[0] % 16 + start[1] % 32 + start[2] % 32 == 0));
    let (held, written) = sink.0.as_bytes().split_at(16 * 7000);
    assert!(held.iter().all(|&byte| byte == 0) && written.iter().all(|&byte| byte == 7));
}

#[test]
fn a_second_attempt_writes_only_what_is_missing() {
    let (shape, ones) = ([9, 7, 5], Array::from_slice(&[1u8; 315], &[9, 7, 5]).unwrap());
    let mut sink = Chunked(Array::zeros(DType::U8, &shape).unwrap(), Vec::new());
    let mut once = [Once::new(&mut sink)];
    for (tile, skipped) in [([2, 3, 2], 5), ([4, 4, 5], usize::MAX)] {
        let (mut sinks, tiling) = (Once::again(&mut once), Tiling::new(&shape, &tile));
        for (_, (start, own)) in tiling.iter().enumerate().filter(|(number, _)| (number + 1) % skipped != 0) {
            sinks[0].write(&start, &ones.view().slice(&start, &own)).unwrap();
        }
    }
    assert_eq!(sink.0.as_bytes(), ones.as_bytes());
    assert_eq!(sink.1.iter().map(|(_, own)| own.iter().product::<usize>()).sum::<usize>(), 315);
}
