//! The forest on CUDA.

use super::{Block, Component};
use crate::array::Rows;
use crate::cpu::memory;
use crate::cuda::{Buffer, Config, Mirrored, Program, Stream, mirrored};
use crate::objects::bits::pack_on_gpu;
use crate::objects::kernels::{File, THREADS, launch};
use crate::{DType, Result};

/// As `label.cu` numbers and explains them.
#[derive(Clone, Copy)]
enum Step {
    Tiles,
    Borders,
    Count,
    Add,
    Number,
    Inherit,
    Measure,
    Paint,
}

mirrored! {
    /// `label.cu` mirrors and explains it.
    #[derive(Clone, Copy)]
    struct ForestLaunch {
        rows: Rows,
        words: u64,
        slots: u64,
        counts: u64,
        table: u64,
        sides: [u32; 3],
        tile_bits: [u32; 3],
        width: u32,
        planes: u32,
        all_words: u32,
        neighbours: u32,
    }
}

/// `dtype` is the input's if the step compares values, and the output's if it paints.
fn program(step: Step, dtype: Option<DType>) -> Program {
    const FILE: File = File { name: "label.cu", text: include_str!("label.cu"), mirrors: &[ForestLaunch::MIRROR] };
    FILE.program(
        step as u8,
        Config::for_input(dtype.unwrap_or(DType::U8).unsigned()).flag("COMPARES", dtype.is_some()).clone(),
    )
}

#[cfg(test)]
pub(in crate::objects) fn to_test() -> Vec<Program> {
    use Step::*;
    [Tiles, Borders, Count, Add, Number, Inherit, Measure, Paint].map(|step| program(step, Some(DType::F64))).into()
}

pub(super) struct Forest<'a> {
    stream: &'a Stream,
    job: ForestLaunch,
    _buffers: [Buffer; 2],
}

/// The powers of two that are the sides of a tile of [`THREADS`] words, which has about as many rows along y as along z.
fn tile_bits(sides: [usize; 3]) -> [u32; 3] {
    let mut bits = [0; 3];
    for _ in 0..THREADS.ilog2() {
        let price = |axis: usize| (1 << bits[axis] >= sides[axis], bits[axis] + [0, 0, 2][axis]);
        bits[[2, 1, 0].into_iter().min_by_key(|&axis| price(axis)).unwrap_or(0)] += 1;
    }
    bits
}

impl<'a> Forest<'a> {
    /// # Safety
    /// The block's input and slots must be in the GPU's memory while it lives, and the slots its own.
    pub unsafe fn grow(
        stream: &'a Stream,
        Block { input, dtype, sides: [depth, height, width], rule, slots }: Block,
    ) -> Result<Self> {
        let (sides, planes) = ([depth, height, width.div_ceil(32)], input.len() / height);
        let (all_words, spanned) = (input.len() * sides[2], [planes, height, sides[2]]);
        let tile_bits = tile_bits(sides);
        let tiles: usize = (0..3).map(|axis| spanned[axis].div_ceil(1 << tile_bits[axis])).product();
        // SAFETY: the caller vouches for the input.
        let words = unsafe { pack_on_gpu(stream, (&input, dtype), rule.runs()) }?;
        let counts = Buffer::pooled(stream, 4 * (1 + all_words.div_ceil(THREADS)))?;
        let job = ForestLaunch {
            rows: input,
            words: words.address,
            slots,
            counts: counts.address,
            table: 0,
            sides: sides.map(|len| len as u32),
            tile_bits,
            width: width as u32,
            planes: planes as u32,
            all_words: all_words as u32,
            neighbours: rule.neighbours.0,
        };
        let compared = rule.needs_equal.then_some(dtype);
        let steps = [
            (Step::Tiles, compared, tiles * THREADS),
            (Step::Borders, compared, all_words),
            (Step::Count, None, all_words),
            (Step::Add, None, THREADS),
            (Step::Number, None, all_words),
            (Step::Inherit, None, all_words),
        ];
        for (step, dtype, threads) in steps {
            // SAFETY: `ForestLaunch` mirrors the kernel's, the buffers have the sizes that it states, and the caller vouches
            // for the rest.
            unsafe { launch(stream, &program(step, dtype), threads, &job) }?;
        }
        Ok(Self { stream, job, _buffers: [words, counts] })
    }
}

impl super::Forest for Forest<'_> {
    fn count(&self) -> Result<usize> {
        let mut count = [0u32];
        // SAFETY: the counts begin with that of all.
        unsafe { self.stream.download(self.job.counts, &mut count) }.map(|()| count[0] as usize)
    }

    fn components(&self) -> Result<Vec<Component>> {
        let mut all = memory::zeros::<Component>(self.count()?);
        if !all.is_empty() {
            let table = Buffer::zeros(self.stream, size_of_val(&all[..]))?;
            let job = ForestLaunch { table: table.address, ..self.job };
            // SAFETY: as in growing it, and the table has every component.
            unsafe {
                launch(self.stream, &program(Step::Measure, None), job.all_words as usize, &job)?;
                self.stream.download(table.address, &mut all)?;
            }
        }
        Ok(all)
    }

    unsafe fn paint(&self, (output, dtype): (&Rows, DType), numbers: Option<&[u64]>) -> Result<()> {
        let table = numbers.filter(|all| !all.is_empty()).map(|all| Buffer::filled(self.stream, all)).transpose()?;
        let job = ForestLaunch { rows: *output, table: table.as_ref().map_or(0, |table| table.address), ..self.job };
        // SAFETY: as in growing it, and the caller vouches for the output and the numbers.
        unsafe { launch(self.stream, &program(Step::Paint, Some(dtype)), job.all_words as usize, &job) }
    }
}
