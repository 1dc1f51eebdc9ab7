//! Compiles every kernel, which needs NVRTC but no GPU.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::design::Request;
use super::texture::Step;
use crate::cuda::{Limits, Nvrtc};
use crate::local::plan::Plan;
use crate::stat::Family;
use crate::{Border, DType, Local, Method, NanRule, Stat, Window};

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    use {Border::*, DType::*, Stat::*};
    let stats =
        [Count, Sum, Mean, Var, Std, Min, Max, Range, Median, Percentile(2.5), Iqr, Skew, Kurtosis, Mad, Mode, Entropy];
    let stats = [&stats[..], &[Uniformity, Energy, MeanAbsoluteDeviation, RobustMeanAbsoluteDeviation]].concat();
    let cases = [
        (Window::ball(1.0), Bool, Drop, None),
        (Window::ball(2.0), I16, Reflect, Some(Bool)),
        (Window::ball(3.0), U8, Drop, None),
        (Window::ball(1.5), F16, Constant, Some(F32)),
        (Window::ball(2.5), F32, Mirror, None),
        (Window::cuboid(&[2, 3]), I64, Wrap, Some(I16)),
        (Window::cuboid(&[9, 9]), F64, Nearest, Some(U64)),
        (Window::ball(60.0), U32, Drop, None),
        (Window::ball(24.0), I16, Drop, None),
        (Window::cuboid(&[3, 1100, 9]), I64, Mirror, None),
        (Window::cuboid(&[45, 41]), F32, Drop, None),
        (Window::cuboid(&[40, 44]), I16, Wrap, Some(U8)),
        (Window::cuboid(&[30, 40, 5]), U16, Drop, None),
    ];
    for (arch, shared) in [(75, 64 << 10), (90, 227 << 10), (120, 99 << 10)] {
        let nvrtc = Nvrtc::find(13, arch).unwrap();
        let mut programs = Vec::new();
        for (i, (window, dtype, border, mask)) in cases.iter().cloned().enumerate() {
            let job = Local::new(window, &stats).border(border).method([Method::Linear, Method::Nearest][i % 2]);
            let job = job.nan([NanRule::Omit, NanRule::Propagate][i / 2 % 2]);
            let plan = Plan::new(&job, &[2, 200, 200, 200][i % 2..], dtype).unwrap();
            let limits = Limits { arch, shared, multiprocessors: 40 };
            let request = |family| Request::new(&plan, &plan.members(family), limits, mask, i % 3 == 0);
            let sliding = |request| super::padded::design(&request, false).steps.remove(0).program;
            for request in Family::PLAIN.map(request) {
                let designs = request.designs();
                programs.extend(designs.is_empty().then(|| sliding(request)));
                programs.extend(designs.into_iter().map(|design| design.program));
            }
            let steps = [Step::Range, Step::Levels, Step::List, Step::Store];
            programs.push(super::texture::program(&request(Family::Texture), steps[(i + arch as usize) % 4]));
            for family in Family::PADDED.into_iter().filter(|_| (i % 3 == arch as usize / 15 % 3 && i < 10) || i < 2) {
                let design = super::padded::design(&request(family), family == Family::Entropy && i % 2 == 1);
                programs.extend(
                    design
                        .steps
                        .into_iter()
                        .map(|step| step.program)
                        .chain((family == Family::Entropy).then_some(design.pad)),
                );
            }
        }
        let compile = |program: &crate::cuda::Program| {
            assert!(program.shared <= shared);
            let code = nvrtc.compile(&program.all_files(), arch).unwrap_or_else(|error| panic!("{error}"));
            assert!(code.starts_with(b"\x7fELF"));
            program.files[0].0
        };
        let compiled: BTreeSet<&str> = programs.par_iter().map(compile).collect();
        let all = [
            "fold_direct.cu",
            "fold_tiled.cu",
            "fold_listed.cu",
            "fold_side.cu",
            "order_ranks.cu",
            "order_sliding.cu",
            "order_network.cu",
            "order_planes.cu",
        ];
        let padded =
            ["pad.cu", "levels.cu", "deviations.cu", "shape.cu", "mad.cu", "tally_narrow.cu", "tally_hashed.cu"];
        assert_eq!(compiled, BTreeSet::from_iter(all.into_iter().chain(padded)));
    }
}
