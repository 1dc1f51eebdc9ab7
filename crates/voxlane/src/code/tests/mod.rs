//! The sources that the tests share, and the tests of the compilers.

mod gpu_memory;
#[cfg(unix)]
mod kernel_text;
mod programs;

use super::cuda::Place;
use super::*;
use crate::cpu::Level;
use crate::cuda::{Config, Nvrtc, Program};
use crate::{Array, Device, Options, Pipeline};

const PLAIN: &str = include_str!("plain.c");
const CHAIN: &str = include_str!("chain.c");
const VARIABLES: &str = include_str!("variables.c");
const HEAP: &str = include_str!("heap.c");
const PIXEL: &str = "#include <math.h>
#define width 100
static float least[] = {3}; static float max(float a, float b) { return a > b ? a : b; }
float pixel(float value, int y, int x, const float *params) { return max(sqrtf(value) * params[0], least[0]) + y * width + x; }";
const NAME: &str = "my \"own\"\n$(code).c";

const HEAD: &str = "void frame(const float *pixels, int height, int width, const float *params, float *out)";
const TASK: Task = Task { shape: [4, 4], outputs: 8, windows: 1 };

/// A `frame` whose body is on line 3, with `before` on line 2.
fn frame(before: &str, body: &str) -> Code {
    Code::new(&format!("#include <stdlib.h>\n{before}\n{HEAD} {{ {body} }}\n")).name(NAME)
}

/// The program in `tracker`, with its header.
fn tracker() -> Code {
    let source =
        |text| CodeFile { includes: vec![("\"tracker.h\"".into(), 0)], ..CodeFile::source("own.c", None, text) };
    let header =
        CodeFile { is_source: false, ..CodeFile::source("tracker.h", None, include_str!("tracker/include/tracker.h")) };
    let sources = [
        include_str!("tracker/main.c"),
        include_str!("tracker/image.c"),
        include_str!("tracker/spots.c"),
        include_str!("tracker/frame.c"),
    ];
    Code::from_files([header].into_iter().chain(sources.map(source)).collect()).unwrap().params(&[0.8])
}

fn noise(shape: [usize; 3]) -> Vec<u8> {
    let mut data = vec![0; shape.iter().product()];
    fastrand::Rng::with_seed(1).fill(&mut data);
    data
}

/// The columns that the code gives, one after another.
fn measured(code: &Code, data: &[u8], shape: [usize; 3], outputs: usize, options: Options<'_>) -> Result<Vec<f64>> {
    let frames = Array::from_slice(data, &shape)?;
    let names = Vec::from_iter((0..outputs).map(|i| format!("out{i}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let table = Pipeline::new().frame_code(code.clone(), &names).run(&frames, options)?;
    let values = |column: &Array| match column.as_slice::<f32>() {
        Some(floats) => floats.iter().copied().map(f64::from).collect(),
        None => column.as_slice::<f64>().unwrap().to_vec(),
    };
    Ok(names.iter().flat_map(|name| values(table.column(name).unwrap())).collect())
}

fn on_the_cpu(code: &Code, data: &[u8], shape: [usize; 3], outputs: usize) -> Vec<f64> {
    measured(code, data, shape, outputs, Options::default().device(Device::Cpu))
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Code that both devices refuse, with the line and some words of the message.
fn mistakes() -> Vec<(Code, Option<usize>, &'static str)> {
    let whole = |source| Code::new(source).name(NAME);
    vec![
        (frame("", "out[0] = hieght;"), Some(3), "hieght"),
        (frame("float helper(float);", "out[0] = helper(pixels[0]);"), Some(2), "`helper` is used but not defined"),
        (frame("extern int level;", "out[0] = level;"), Some(2), "`level` is used but not defined"),
        (frame("struct point { int y; } p;", "p.x = 1;"), Some(3), "point"),
        (frame("#include \"absent.h\"", ""), Some(2), "include_dirs"),
        (frame("int n = 1; int n = 2;", "out[0] = n;"), Some(2), "already defined"),
        (frame("int *const n = (int[]){0};", "out[0] = ++*n;"), Some(2), "compound literal"),
        (frame("static int n", ""), Some(2), "`;` missing"),
        (frame("int n = 1", ""), Some(2), "`;` missing"),
        (frame("#error stop here", ""), Some(2), "stop here"),
        (frame("#if 1", ""), Some(2), "#endif"),
        (frame("#if 1 +\n#endif", ""), Some(2), "condition"),
        (frame("#define TWO(a, b) a", "TWO(1);"), Some(3), "2 arguments"),
        (frame("__attribute__((constructor)) void start(void) {}", ""), Some(2), "call it from `frame`"),
        (frame("char huge[1200][1 << 20];", "huge[width][0]++;"), Some(2), "1 GiB"),
        (frame("", "static float sums[sizeof height]; sums[0]++;"), Some(3), "with constants"),
        (frame("", "if (width) { out[0] = 1;"), Some(3), "not closed"),
        (frame("", &"{".repeat(5000)), Some(3), "not closed"),
        (frame("", &("{".repeat(5000) + &"}".repeat(5000))), Some(3), "too deeply"),
        (whole("\nvoid frame(const double *p, int h, int w, const float *q, float *o) {}"), Some(2), "signature"),
        (whole(PIXEL), None, "no function `frame`"),
        (whole("v\0o\0"), None, "UTF-8"),
    ]
}

/// Valid C that only a GPU refuses.
fn beyond_a_gpu() -> Vec<(Code, Option<usize>, &'static str)> {
    vec![
        (frame("", "float row[width]; row[0] = 1; out[0] = row[0];"), Some(3), "constant size"),
        (frame("int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }", "out[0] = f(9);"), Some(2), "use a loop"),
        (frame("", "static void *const jumps[] = {&&end}; goto *jumps[0]; end:;"), Some(3), "expression"),
        (frame("int n = 4;", "typedef float row[n]; n = sizeof(row);"), Some(3), "constant size"),
        (frame("", "out[0] = atoi(\"1\");"), Some(3), "device cpu"),
    ]
}

#[track_caller]
fn assert_refused(error: Option<Error>, line: Option<usize>, words: &str) {
    let Some(Error::Argument { name: "source", problem }) = &error else { panic!("{words}: {error:?}") };
    let place = line.map_or(format!("{NAME}: "), |line| format!("{NAME}:{line}: "));
    assert!(problem.starts_with(&place) && problem.contains(words), "{words}: {problem}");
    assert!(!problem.contains("_vx"), "{problem}");
}

#[test]
fn the_compiler_s_errors_name_the_line() {
    let level = Level::chosen().unwrap();
    for (code, line, words) in mistakes() {
        assert_refused(code.load_frame(level, TASK).err(), line, words);
    }
    assert_refused(frame("", "").load_pixel(level).err(), None, "name the outputs");
    for (code, ..) in beyond_a_gpu() {
        code.load_frame(level, TASK).unwrap_or_else(|error| panic!("{error}"));
    }
    let counting = Code::new(&PIXEL.replace("least[0]", "least[0]++")).name(NAME);
    assert_refused(counting.load_pixel(level).err(), Some(3), "make it local");
}

#[test]
fn a_missing_compiler_is_explained() {
    let error = compiler::run(Some("voxlane-no-such-compiler -O1".into()), &[]).unwrap_err().to_string();
    assert!(error.contains("voxlane-no-such-compiler") && error.contains("set CC"), "{error}");
}

#[test]
fn only_variables_that_can_change_are_a_frame_s_own() {
    let watched =
        |before, body| frame(before, body).for_gpu(Form::Frame).unwrap().needs.watched.join(" ").replace('`', "");
    for body in
        ["t[0] = 1;", "(t[0])++;", "*out = --t[1];", "*t = 1;", "1[t] = 1;", "float *p = &(t[0]);", "t[0] *= 2;"]
    {
        assert_eq!(watched("float t[] = {1, 2};", body), "t", "{body}");
    }
    for body in ["out[0] = t[0] * sizeof t;", "float t = 0; t++;", "struct { int t; } s; s.t = 1;", "t[1] += 1;"] {
        assert_eq!(watched("float t[] = {1, 2}; int main() { t[0] = 3; }", body), "", "{body}");
    }
    assert_eq!(watched("int a[2], *const p = a;", "*p = 1;"), "a p");
}

#[test]
fn damaged_source_is_read_without_a_panic() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(0), 0);
    for source in [PLAIN, VARIABLES, include_str!("macros.c")].repeat(300) {
        let mut words = Vec::from_iter(source.split_inclusive(|next: char| !next.is_alphanumeric()));
        for _ in 0..random.usize(1..3) {
            let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
            words[at] = ["", other, "é\\", "'"][random.usize(..4)];
        }
        refused += usize::from(Code::new(&words.concat()).for_gpu(Form::Frame).is_err());
    }
    assert!((300..800).contains(&refused), "{refused}");
}

#[test]
fn the_cpu_s_conditions_see_the_compiler_s_macros() {
    let before =
        "#include <errno.h>\n#if defined __GNUC__ && EDOM > 0\nold(a, b) int a; double b; { return a * b; }\n#endif";
    assert_eq!(on_the_cpu(&frame(before, "out[0] = old(4, 1.5);"), &[0], [1, 1, 1], 1), [6.0]);
}

#[test]
fn no_level_fuses_a_complex_product() {
    let body = "for (int i = 0; i < width; i += 2) { const float *p = pixels + i, *q = p + width; \
                out[i] = p[0] * q[0] - p[1] * q[1]; out[i + 1] = p[0] * q[1] + p[1] * q[0]; }";
    for level in Level::available() {
        let function = frame("", body).load_frame(level, Task { shape: [2, 64], outputs: 64, windows: 1 }).unwrap();
        let room = &mut FrameRoom::default();
        let out = function.call(room, 0, &[1.0 + 1.0 / 4096.0; 128]).unwrap();
        assert!(out.iter().step_by(2).all(|&real| real == 0.0), "{level:?}");
    }
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_and_errors_name_the_line() {
    let compile = |program: Program, codes: &[&Code], arch| {
        let compiled = Nvrtc::find(13, arch).unwrap().compile(&program.all_files(), arch);
        compiled.map_err(|error| explain(error, codes))
    };
    let compile_frame = |code: &Code, dtype, shape, place, arch| {
        compile(code.frame_program(&Task { shape, ..TASK }, dtype, place)?, &[code], arch)
    };
    for (dtype, shape, place, arch) in [
        (DType::U8, [128, 128], Place::Local, 90),
        (DType::F16, [1, 1], Place::Local, 75),
        (DType::I64, [2048, 2047], Place::Scratch, 120),
        (DType::F32, [5, 7], Place::AsGiven, 86),
    ] {
        compile_frame(&Code::new(PLAIN), dtype, shape, place, arch).unwrap_or_else(|error| panic!("{error}"));
    }
    compile_frame(&Code::new(CHAIN), DType::U8, [128, 128], Place::Local, 90).unwrap();
    for code in [tracker(), Code::new(VARIABLES), Code::new(HEAP), programs::leaves_early()] {
        for (place, arch) in [(Place::Local, 75), (Place::Scratch, 120)] {
            compile_frame(&code, DType::U16, [37, 53], place, arch).unwrap_or_else(|error| panic!("{error}"));
        }
    }
    for (code, line, words) in mistakes().into_iter().chain(beyond_a_gpu()) {
        assert_refused(compile_frame(&code, DType::U8, [4, 4], Place::Local, 90).err(), line, words);
    }

    let file = "#include \"user.h\"\n#include \"team.cuh\"\nextern \"C\" __global__ void kernel(float *p, int width) {
        *p = max(user_0::pixel(*p, 0, width, p), user_1::pixel(*p, 0, 0, p)); }";
    let compile_pixels = |codes: &[&Code]| {
        let mut config = Config::for_input(DType::U8);
        config.set("THREADS", 256);
        let mut program =
            Program { files: vec![("two.cu", file)], config, mirrors: &[], threads: 256, shared: 0, user: Vec::new() };
        include_pixels(&mut program, codes)?;
        compile(program, codes, 90)
    };
    let good = Code::new(PIXEL);
    compile_pixels(&[&good, &good]).unwrap_or_else(|error| panic!("{error}"));
    let bad = Code::new(&PIXEL.replace("a > b", "a > c")).name(NAME);
    assert_refused(compile_pixels(&[&good, &bad]).err(), Some(3), "\"c\"");
    assert_refused(compile_pixels(&[&frame("", ""), &good]).err(), None, "name the outputs");
}
