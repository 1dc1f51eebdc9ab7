//! Where `frame` finds its windows on a GPU, under each budget.

use super::*;
use crate::cuda::{Buffer, Gpu, Stream};

/// Runs `code` on dense windows. Gives its two columns, one after the other.
fn run(code: &Code, data: &Buffer, dtype: DType, shape: [usize; 3], budget: Option<usize>) -> Result<Vec<f32>> {
    let ([count, height, width], size, stream) = (shape, dtype.size(), Stream::new(Gpu::open(0)?)?);
    let starts: Vec<u64> = (0..count).map(|i| data.address + (i * height * width * size) as u64).collect();
    let (list, columns) = (Buffer::filled(&stream, &starts)?, Buffer::zeros(&stream, 8 * count)?);
    let strides = [width * size, size].map(|stride| stride as isize);
    let windows = GpuWindows { addresses: list.address, count, dtype, strides };
    let (outputs, mut values) = ([columns.address, columns.address + 4 * count as u64], vec![0.0; 2 * count]);

    let task = Task { shape: [height, width], outputs: 2, windows: count };
    let mut function = GpuFunction::new(code, &stream, task, budget)?;
    // SAFETY: the buffers hold these windows and columns.
    unsafe { function.run(&windows, &outputs) }?;

    // SAFETY: the buffer holds both columns.
    unsafe { stream.download(columns.address, &mut values) }.map(|()| values)
}

#[test]
#[ignore = "needs a GPU"]
fn every_budget_gives_the_same_bits_or_a_remedy() {
    let (gpu, code, shape) = (Gpu::open(0).unwrap(), Code::new(CHAIN).params(&[1.0]), [150, 61, 67]);
    let (_current, data) = (gpu.enter().unwrap(), noise(shape));
    let (expected, floats) = (
        Vec::from_iter(on_the_cpu(&code, &data, shape, 2).into_iter().map(|value| value as f32)),
        Vec::from_iter(data.iter().copied().map(f32::from)),
    );
    let (bytes, floats) = (Buffer::constant(gpu, &data).unwrap(), Buffer::constant(gpu, &floats).unwrap());
    for (data, dtype, budget) in
        [(&bytes, DType::U8, None), (&bytes, DType::U8, Some(700_000)), (&floats, DType::F32, Some(1000))]
    {
        assert_eq!(run(&code, data, dtype, shape, budget).unwrap(), expected, "{dtype:?} {budget:?}");
    }
    let huge = frame("", "float a[200000]; for (int i = 0; i < 200000; i++) a[i] = i; out[0] = a[(int)*pixels];");
    for (code, budget) in [(&code, Some(1000)), (&huge, None)] {
        let error = run(code, &bytes, DType::U8, shape, budget).unwrap_err();
        assert!(matches!(&error, Error::Memory(text) if text.contains("device cpu")), "{error}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn programs_run() {
    programs::programs_run("cuda".parse().unwrap());
}
