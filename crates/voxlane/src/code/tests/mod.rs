//! The sources that the tests share, and the tests of the compilers.

mod gpu_memory;

use super::cuda::Place;
use super::*;
use crate::cpu::Level;
use crate::cuda::{Config, Nvrtc, Program};
use crate::{DType, Error};

const PLAIN: &str = include_str!("plain.c");
const CHAIN: &str = include_str!("chain.c");
const PIXEL: &str = "#include <math.h>
#define width 100
static float max(float a, float b) { return a > b ? a : b; }
float pixel(float value, int y, int x, const float *params) { return max(sqrtf(value) * params[0], 3) + y * width + x; }";
const NAME: &str = "my \"own\"\n$(code).c";

/// A `frame` whose body is on line 3, with `before` on line 2.
fn frame(before: &str, body: &str) -> Code {
    let source = format!("#include <stdlib.h>\n{before}\n{} {{ {body} }}\n", Form::Frame.signature("frame"));
    Code::new(&source).name(NAME)
}

/// Code that both devices refuse, with the line and some words of the message.
fn mistakes() -> Vec<(Code, Option<usize>, &'static str)> {
    let whole = |source| Code::new(source).name(NAME);
    vec![
        (frame("", "out[0] = hieght;"), Some(3), "hieght"),
        (frame("float helper(float);", "out[0] = helper(pixels[0]);"), Some(2), "`helper` is used but not defined"),
        (frame("#include \"absent.h\"", ""), Some(2), "absent.h"),
        (frame("float sums[4];", "out[0] = sums[0] += 1;"), Some(2), "make it local"),
        (frame("", "static int calls = 0; out[0] = calls++;"), Some(3), "make it local"),
        (frame("", "if (width) { out[0] = 1;"), Some(3), "not closed"),
        (whole("\nvoid frame(const double *p, int h, int w, const float *q, float *o) {}"), Some(2), "signature"),
        (whole(PIXEL), None, "no function `frame`"),
        (whole("v\0o\0"), None, "UTF-8"),
    ]
}

/// Valid C that only a GPU refuses.
fn beyond_a_gpu() -> Vec<(Code, Option<usize>, &'static str)> {
    vec![
        (frame("", "float row[width]; row[0] = 1; out[0] = row[0];"), Some(3), "constant size"),
        (frame("", "float *row = malloc(4 * width); free(row);"), Some(3), "cannot allocate"),
        (frame("int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }", "out[0] = f(9);"), Some(2), "use a loop"),
        (frame("", "out[0] = rand();"), Some(3), "device cpu"),
    ]
}

#[track_caller]
fn assert_refused(error: Option<Error>, line: Option<usize>, words: &str) {
    let Some(Error::Argument { name: "source", problem }) = &error else { panic!("{words}: {error:?}") };
    let place = line.map_or(format!("{NAME}: "), |line| format!("{NAME}:{line}: "));
    assert!(problem.starts_with(&place) && problem.contains(words), "{words}: {problem}");
}

#[test]
fn the_compiler_s_errors_name_the_line() {
    let level = Level::chosen().unwrap();
    for (code, line, words) in mistakes() {
        assert_refused(code.load_frame(level).err(), line, words);
    }
    assert_refused(frame("", "").load_pixel(level).err(), None, "name the outputs");
    if cfg!(target_os = "linux") {
        let hidden = frame("#define COUNTER(name) static int name", "COUNTER(calls); out[0] = calls++;");
        assert_refused(hidden.load_frame(level).err(), Some(3), "make it local");
    }
}

#[test]
fn a_missing_compiler_is_explained() {
    let error = compiler::run(Some("voxlane-no-such-compiler -O1".into()), &[]).unwrap_err().to_string();
    assert!(error.contains("voxlane-no-such-compiler") && error.contains("set CC"), "{error}");
}

#[test]
fn only_variables_that_can_change_count_as_shared() {
    let shared = |source: &str| outline::Outline::new(&tokens::tokens(source)).shared.len();
    for source in [
        "int n;",
        "static const float *last;",
        "struct point { int y, x; } origin = {0, 0};",
        "float scale = (1 + 2);",
        "void f(void) { unsigned static n; }",
    ] {
        assert_eq!(shared(source), 1, "{source}");
    }
    for source in [
        "struct point; struct point { int y, x; }; enum { A, B }; enum side { C = 1 }; typedef float row[4];;",
        "float f(float), g(void); extern const int n; float const t[] = {1}; static const char *names[] = {\"a\"};",
        "void f(void) { const static int n = 1; int m; } // int n;\n/* int m; */",
        "#define TABLE static const\nTABLE float t[] = {1};\ntypedef const int fixed; fixed n = 1;",
        "#define A \\\r\n int n;\r\nconst char c = '\\'', d = '{';",
    ] {
        assert_eq!(shared(source), 0, "{source}");
    }
    // Text that ends anywhere is read without a panic.
    let text = format!("{PLAIN} \"\\é µ\" '\\");
    text.char_indices().for_each(|(end, _)| _ = adapt::adapt(&text[..end], Form::Frame));
}

#[test]
fn no_level_fuses_a_complex_product() {
    let body = "for (int i = 0; i < width; i += 2) { const float *p = pixels + i, *q = p + width; \
                out[i] = p[0] * q[0] - p[1] * q[1]; out[i + 1] = p[0] * q[1] + p[1] * q[0]; }";
    for level in Level::available() {
        let mut out = [1.0; 64];
        frame("", body).load_frame(level).unwrap().call(&[1.0 + 1.0 / 4096.0; 128], 2, 64, &mut out).unwrap();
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
        let windows = GpuWindows { addresses: 0, count: 1, dtype, shape, strides: [0; 2] };
        compile(code.frame_program(&windows, 7, place)?, &[code], arch)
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
