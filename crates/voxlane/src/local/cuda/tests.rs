//! Compiles every kernel, which needs NVRTC but no GPU.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::design::Request;
use crate::cuda::{Limits, Nvrtc};
use crate::local::plan::{Family, Plan};
use crate::{Border, DType, Local, Method, NanRule, Stat, Window};

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    use {Border::*, DType::*, Stat::*};
    let stats = [Count, Sum, Mean, Var, Std, Min, Max, Range, Median, Percentile(2.5), Iqr];
    let cases = [
        (Window::ball(1.0), Bool, Drop, None),
        (Window::ball(2.0), I16, Reflect, Some(Bool)),
        (Window::ball(3.0), U8, Drop, None),
        (Window::ball(1.5), F16, Constant, Some(F32)),
        (Window::ball(2.5), F32, Mirror, None),
        (Window::cuboid(&[2, 3]), I64, Wrap, Some(I16)),
        (Window::cuboid(&[9, 9]), F64, Nearest, Some(U64)),
        (Window::ball(60.0), U32, Drop, None),
    ];
    for (arch, shared) in [(75, 64 << 10), (90, 227 << 10), (120, 99 << 10)] {
        let nvrtc = Nvrtc::find(13, arch).unwrap();
        let mut requests = Vec::new();
        for (i, (window, dtype, border, mask)) in cases.iter().cloned().enumerate() {
            let job = Local::new(window, &stats).border(border).method([Method::Linear, Method::Nearest][i % 2]);
            let job = job.nan([NanRule::Omit, NanRule::Propagate][i / 2 % 2]);
            let plan = Plan::new(&job, &[2, 200, 200, 200][i % 2..], dtype).unwrap();
            let limits = Limits { arch, shared, multiprocessors: 40 };
            let request = |family| Request::new(&plan, &plan.members(family), limits, mask, i % 3 == 0);
            requests.extend([Family::Moments, Family::Extrema, Family::Order].map(request));
        }
        let compile = |request: &Request| {
            let program = request.design().program;
            assert!(program.shared <= shared);
            let code = nvrtc.compile(&program.all_files(), arch).unwrap_or_else(|error| panic!("{error}"));
            assert!(code.starts_with(b"\x7fELF"));
            program.files[0].0
        };
        let compiled: BTreeSet<&str> = requests.par_iter().map(compile).collect();
        let all = ["fold_direct.cu", "fold_tiled.cu", "order_direct.cu", "order_network.cu", "order_planes.cu"];
        assert_eq!(compiled, BTreeSet::from(all));
    }
}
