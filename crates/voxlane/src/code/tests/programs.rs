//! Whole programs, on each device.

use super::*;

const SHAPE: [usize; 3] = [150, 5, 7];

/// Its first parameter says how.
pub(super) fn leaves_early() -> Code {
    let before = "#include <stdio.h>\nstatic int fail(int how) { if (!how) perror(\"leaving\"); if (how == 1) exit(3); abort(); }";
    let body =
        "char *p = malloc(9), *q = malloc(9); free(p); if (params[0] == 3) free(p); else fail(params[0]); free(q);";
    frame(before, body)
}

pub(super) fn programs_run(device: Device) {
    let (data, options) = (noise(SHAPE), Options::default().device(device));
    let run = |code: &Code, outputs| measured(code, &data, SHAPE, outputs, options);
    let refusal = |code: &Code| run(code, 2).unwrap_err().to_string();

    assert!(refusal(&frame("", "out[5] = 1;")).contains("out[5]"));
    let carried = run(&Code::new(VARIABLES), 8).unwrap_err().to_string();
    assert!(carried.contains("out[0] of one frame is 1 by itself, but 0 after others"), "{carried}");

    let heap = Code::new(HEAP).params(&[100_000.0]).heap(100_000);
    assert_eq!(run(&heap, 2).unwrap(), [[0.0; SHAPE[0]], [1.0; SHAPE[0]]].concat());
    assert!(refusal(&heap.heap(99_999)).contains("heap=\"1M\""));
    for (how, words) in [(1.0, "exit(3)"), (2.0, "abort()"), (3.0, "twice")] {
        assert!(refusal(&leaves_early().params(&[how])).contains(words), "{words}");
    }

    for body in [
        "static float before; out[0] = pixels[0] - before; before = pixels[0];",
        "static const float *before; out[0] = before ? pixels[0] - before[0] : 0; before = pixels;",
        "static int before = -1; int sum = 0; for (int i = 0; i < 35; i++) sum += pixels[i]; \
         out[0] = before < 0 ? 0 : sum - before; before = sum;",
        "static int seen; if (++seen > 140) out[0] = pixels[0];",
        "static int *seen; if (!seen) seen = calloc(1, 4); out[0] = ++*seen > 50;",
        "static int is_done; if (is_done++) exit(1);",
        "out[0] = rand();",
    ] {
        assert!(refusal(&frame("", body)).contains("carries state from one frame to the next"), "{body}");
        let alone = measured(&frame("", body), &data[..35], [1, 5, 7], 1, options);
        assert!(alone.is_err() || body.contains("140"), "{body}");
    }
    let firsts = Vec::from_iter(data.iter().step_by(35).copied().map(f64::from));
    for body in [
        "static float *copy; if (!copy) copy = malloc(4); *copy = pixels[0]; out[0] = *copy;",
        "static float *leak; leak = malloc(3000); *leak = pixels[0]; out[0] = *leak;",
        "static int stamp, marks[256]; marks[(int)pixels[0]] = ++stamp; while (marks[(int)out[0]] != stamp) out[0]++;",
    ] {
        assert_eq!(run(&frame("", body).heap(4000), 1).unwrap(), firsts, "{body}");
    }
    assert_eq!(run(&tracker(), 7).unwrap(), on_the_cpu(&tracker(), &data, SHAPE, 7));
}

#[test]
fn programs_run_on_the_cpu() {
    programs_run(Device::Cpu);
}

#[test]
fn each_frame_starts_from_the_initial_values() {
    let function =
        Code::new(VARIABLES).load_frame(Level::chosen().unwrap(), TASK).unwrap_or_else(|error| panic!("{error}"));
    let room = &mut FrameRoom::default();
    for number in 0..3 {
        assert_eq!(function.call(room, number, &[0.0; 16]).unwrap(), [1.0; 8]);
    }
}

#[test]
fn sources_share_the_types_that_they_define_alike() {
    let shared =
        "typedef struct box box; typedef struct { box *inside; enum { OPEN = 4 } lid; } crate; box *filled(void);
        float weigh(crate *own); int counter; inline int one(void) { return 1; }";
    let sources = [
        format!("{shared} typedef char unit; struct size {{ unit u; }}; {HEAD} {{ crate own = {{filled(), OPEN}}; counter = 2;
            out[0] = weigh(&own); out[1] = sizeof(struct size); }}"),
        format!("{shared} typedef double unit; struct size {{ unit u; }}; struct box {{ int load; }};
            box *filled(void) {{ static box only = {{30}}; return &only; }}
            float weigh(crate *own) {{ return own->inside->load + own->lid + counter * one() + 100 * sizeof(struct size); }}"),
    ];
    let code = Code::from_files(Vec::from(sources.map(|text| CodeFile::source(NAME, None, &text)))).unwrap();
    assert_eq!(on_the_cpu(&code, &[0], [1, 1, 1], 2), [836.0, 1.0]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_library_gives_what_the_system_s_does() {
    let calls = [
        "rand()",
        "random()",
        "drand48()",
        "lrand48()",
        "mrand48()",
        "*strtok(text, \", \")",
        "*strtok(0, \", \")",
        "!strtok(0, \", \")",
    ];
    let sum = calls.map(|call| format!("sum = sum * 3 + fmod({call}, 997);")).concat();
    let body = format!("char text[] = \" a, b,\"; double sum = 0; srand(params[0]); srand48(params[0]); {sum}");
    for seed in [0.0, 7.0, 4e9] {
        // `pixel` has the system's library.
        let theirs = format!("float pixel(float v, int y, int x, const float *params) {{ {body} return sum; }}");
        let (includes, mut expected) = ("#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n", [0.0]);
        let theirs = Code::new(&format!("{includes}{theirs}")).params(&[seed]);
        theirs.load_pixel(Level::chosen().unwrap()).unwrap().apply(&mut expected, 0, 1);
        let ours = frame(includes, &format!("{body} out[0] = sum;")).params(&[seed]);
        assert_eq!(on_the_cpu(&ours, &[0], [1, 1, 1], 1), expected.map(f64::from));
    }
}
