//! Checks that need no back end.

use std::ops::ControlFlow;
use std::sync::Mutex;

use crate::local::plan::Plan;
use crate::{Array, Border, DType, Device, Error, Local, Options, Progress, Scalar, Stat, Window};

fn voxels(job: Local<'_>) -> usize {
    Plan::new(&job.border(Border::Wrap), &[9, 9, 9], DType::U8).unwrap().footprint.count
}

fn mean(window: Window) -> Local<'static> {
    Local::new(window, &[Stat::Mean])
}

#[test]
fn balls_hold_the_voxels_of_the_contract() {
    assert_eq!([0.0, 1.0, 2.0, 3.0, 5.0, 10.0].map(|r| voxels(mean(Window::ball(r)))), [1, 7, 33, 123, 515, 4169]);
    assert_eq!(voxels(mean(Window::ball(3.0)).spacing(&[f64::from(0.6f32)])), 515);
    assert_eq!(voxels(mean(Window::ellipsoid(&[0.0, 2.0, 2.0]))), 13);
    assert!(voxels(mean(Window::ball(79.0))) <= 1 << 21);
}

#[test]
fn wrong_arguments_are_named() {
    let (ball, mask) = (|| mean(Window::ball(1.0)), Array::zeros(DType::Bool, &[4, 4]).unwrap());
    let mut jobs = vec![
        ("size", mean(Window::cube(0))),
        ("size", mean(Window::cube(usize::MAX))),
        ("radius", mean(Window::ellipsoid(&[1.0; 4]))),
        ("radius", mean(Window::ellipsoid(&[1.0; 2])).axes(&[0])),
        ("axes", ball().axes(&[3])),
        ("axes", ball().axes(&[2, -1])),
        ("axes", ball().axes(&[])),
        ("spacing", ball().spacing(&[1.0, 0.0, 1.0])),
        ("spacing", ball().spacing(&[1.0, 1.0])),
        ("mask", ball().mask(&mask)),
        ("cval", ball().border(Border::Constant).cval(Scalar::Int(256))),
        ("fill", Local::new(Window::cube(3), &[Stat::Max]).fill(Scalar::Float(f64::NAN))),
        ("stat", Local::new(Window::cube(3), &[])),
        ("stat", Local::new(Window::cube(3), &[Stat::Max, Stat::Max])),
        ("stat", Local::new(Window::cube(3), &[Stat::Percentile(f64::NAN)])),
        ("memory", ball().options(Options::new().memory(100))),
    ];
    jobs.extend([-1.0, f64::NAN, f64::INFINITY, 80.0, 1e18].map(|radius| ("radius", mean(Window::ball(radius)))));
    for (expected, job) in jobs {
        let outcome = job.run(&Array::zeros(DType::U8, &[4, 4, 4]).unwrap());
        assert!(matches!(&outcome, Err(Error::Argument { name, .. }) if *name == expected), "{expected}: {outcome:?}");
    }
}

#[test]
fn an_empty_array_gives_empty_results() {
    let results = mean(Window::ball(2.0)).run(&Array::zeros(DType::I16, &[3, 0, 5]).unwrap()).unwrap();
    assert_eq!((results[0].shape(), results[0].dtype()), (&[3, 0, 5][..], DType::F32));
}

#[test]
fn progress_reaches_the_total_and_can_cancel() {
    let (input, last) = (Array::zeros(DType::U8, &[20, 30, 40]).unwrap(), Mutex::new(None));
    let watch = |progress: Progress| {
        *last.lock().unwrap() = Some((progress.done, progress.total));
        ControlFlow::Continue(())
    };
    let (job, options) =
        (Local::new(Window::ball(2.0), &[Stat::Mean, Stat::Median]), Options::new().device(Device::Cpu));
    job.clone().options(options.progress(&watch)).run(&input).unwrap();
    assert_eq!(*last.lock().unwrap(), Some((24_000, 24_000)));
    assert!(matches!(job.options(options.progress(&|_| ControlFlow::Break(()))).run(&input), Err(Error::Cancelled)));
}
