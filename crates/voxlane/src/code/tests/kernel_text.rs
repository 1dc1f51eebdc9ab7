//! The text that NVRTC gets, built by the system's C++ compiler and run on the CPU.

use super::*;
use crate::code::cuda::{CodeLaunch, Report, THREADS};
use crate::code::stop::Stop;

/// More than one block, and a warp that is not full.
const SHAPE: [usize; 3] = [70, 37, 53];
const HEAP_BYTES: usize = 1 << 17;

/// The columns of the kernel on bytes, and why a frame gave none.
fn emulated(code: &Code, data: &[u8], outputs: usize, place: Place) -> (Vec<f64>, Option<Stop>) {
    let ([count, height, width], folder) = (SHAPE, tempfile::tempdir().unwrap());
    let program =
        code.frame_program(&Task { shape: [height, width], outputs, windows: count }, DType::U8, place).unwrap();
    // Only NVRTC can check these.
    let program = Program { mirrors: &[], ..program };
    for (name, text) in program.all_files().into_iter().chain([("host.cpp", include_str!("cuda_on_host.h").into())]) {
        std::fs::write(folder.path().join(name), text.replace("asm volatile(\"exit;\")", "pthread_exit(0)")).unwrap();
    }
    let flags =
        "-std=c++20 -O1 -w -fpermissive -Wno-narrowing -fno-strict-aliasing -ffp-contract=off -fPIC -shared -pthread";
    let mut arguments = Vec::from_iter(flags.split(' ').map(Into::into));
    arguments.extend([folder.path().join("host.cpp").into(), "-o".into(), folder.path().join("host.so").into()]);
    let output = compiler::run(Some("c++".into()), &arguments).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // SAFETY: it was just built from the test's code.
    let library = unsafe { libloading::Library::new(folder.path().join("host.so")) }.unwrap();
    // SAFETY: this is its type in `cuda_on_host.h`.
    let launch = unsafe { library.get::<unsafe extern "C" fn(&CodeLaunch, u32)>("launch") }.unwrap();

    let windows = Vec::from_iter(data.chunks(height * width).map(|window| window.as_ptr() as u64));
    let (params, mut report, mut values) = (code.padded_parameters(), Report::default(), vec![0u64; outputs * count]);
    let columns = Vec::from_iter(values.chunks_mut(count).map(|column| column.as_mut_ptr() as u64));
    let job = CodeLaunch {
        windows: windows.as_ptr() as u64,
        row_stride: width as isize,
        column_stride: 1,
        params: params.as_ptr() as u64,
        outputs: columns.as_ptr() as u64,
        report: &raw mut report as u64,
        ..CodeLaunch::default()
    };
    // SAFETY: a launch without windows only writes the report.
    unsafe { launch(&job, 1) };
    let variable_pitch = report.variable_bytes as usize;
    let mut memory = [(4 * height * width + 16, !0), (variable_pitch, 0), (HEAP_BYTES, !0)]
        .map(|(bytes, fill)| vec![fill; count * bytes / 16 + 1]);
    let [scratch, variables, heaps] = memory.each_mut().map(|words: &mut Vec<u128>| words.as_mut_ptr() as u64);
    let (heap_pitch, heap_bytes, report_at) = (HEAP_BYTES, HEAP_BYTES, &raw mut report as u64);
    let job = CodeLaunch {
        scratch,
        variables,
        heaps,
        variable_pitch,
        heap_pitch,
        heap_bytes,
        count,
        report: report_at,
        ..job
    };
    // SAFETY: each thread has its pieces of memory.
    unsafe { launch(&job, count.div_ceil(THREADS) as u32) };
    let reals = |column: &[u64]| match code.result_type() {
        DType::F64 => bytemuck::cast_slice(column).to_vec(),
        _ => Vec::from_iter(bytemuck::cast_slice::<_, f32>(column)[..count].iter().copied().map(f64::from)),
    };
    (values.chunks(count).flat_map(reals).collect(), Stop::decode(report.stop))
}

#[test]
#[ignore = "needs a C++ compiler; scripts/test runs this"]
fn every_kernel_compiles_for_the_host_and_gives_the_cpu_s_results() {
    let data = noise(SHAPE);
    // NVRTC allows a jump past an initialiser, but GCC does not.
    let plain = PLAIN.replace("goto end;", "return;");
    for (code, outputs, place) in [
        (tracker(), 7, Place::Local),
        (tracker(), 7, Place::Scratch),
        (Code::new(HEAP).params(&[HEAP_BYTES as f32]), 2, Place::Scratch),
        (Code::new(&plain).params(&[2.0, 1.0 + 1.0 / 4096.0, 1.0 + 1.0 / 2048.0]), 7, Place::Local),
    ] {
        assert_eq!(emulated(&code, &data, outputs, place), (on_the_cpu(&code, &data, SHAPE, outputs), None));
    }
    assert_eq!(emulated(&Code::new(VARIABLES), &data, 8, Place::Local), (vec![1.0; 8 * SHAPE[0]], None));
    let stop = |code: &Code| emulated(code, &data, 2, Place::Local).1;
    assert_eq!(stop(&programs::leaves_early().params(&[1.0])), Some(Stop::Exit(3)));
    assert_eq!(stop(&frame("", "out[0] = *(char *)calloc(1 << 10, 1 << 10);")), Some(Stop::OutOfHeap(1 << 20)));
}
