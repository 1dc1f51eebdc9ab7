//! The rule, on made-up machines.

use super::calibration::{Calibration, Machine};
use super::cards::Cards;
use super::rule::{Call, History};
use crate::run::Cost;

const LAPTOP: Machine =
    Machine { cpu_speed: 1.5, gpu_speed: 0.02, copy_rate: 15e9, bus_rate: 3e9, start: 1.0, compile: 0.1 };
const SERVER: Machine = Machine { start: 0.5, ..Machine::ASSUMED };

/// About a ball's median of radius 5, or with `work` of 0.05 its maximum.
fn call(voxels: f64, work: f64, threads: usize) -> Call {
    let (cpu_seconds, gpu_seconds) = (6e-8 * work * voxels, 1.6e-10 * work * voxels);
    Call { cost: Cost::new("local", [cpu_seconds, gpu_seconds], 6 * voxels as usize, 3.0), threads, in_memory: true }
}

fn first_choice(call: Call, machine: &Machine) -> bool {
    History::default().choose(&call, machine, machine.start, &|| false).is_gpu
}

/// The time of repeated calls that truly take `seconds` on each device, and the number of the first on the GPU.
fn repeat(call: Call, machine: &Machine, seconds: [f64; 2], calls: usize) -> (f64, Option<usize>) {
    let (mut history, mut total, mut first) = (History::default(), 0.0, None);
    for number in 0..calls {
        let choice = history.choose(&call, machine, if first.is_some() { 0.0 } else { machine.start }, &|| false);
        total += seconds[usize::from(choice.is_gpu)] + if choice.is_gpu { choice.estimates.start } else { 0.0 };
        first = first.or(choice.is_gpu.then_some(number));
        history.learn(&call, machine, choice.is_gpu, seconds[usize::from(choice.is_gpu)]);
    }
    (total, first)
}

#[test]
fn a_weak_gpu_beside_a_strong_cpu_is_judged_as_it_is() {
    assert!(first_choice(call(1e9, 1.0, 16), &SERVER) && !first_choice(call(1e9, 1.0, 16), &LAPTOP));
    assert!(first_choice(call(1e9, 1.0, 1), &LAPTOP) && !first_choice(call(1e9, 0.02, 4), &LAPTOP));
    assert!(!first_choice(call(1e6, 1.0, 1), &SERVER));
}

#[test]
fn kernels_on_the_disk_make_the_gpu_pay_sooner() {
    let chosen = |is_compiled| History::default().choose(&call(1.2e7, 1.0, 1), &SERVER, 0.5, &|| is_compiled).is_gpu;
    assert!(chosen(true) && !chosen(false));
}

#[test]
fn repeated_calls_move_once_that_pays_and_small_ones_never() {
    let (small, middling) = (call(1024.0, 0.05, 8), call(3e5, 1.0, 2));
    assert_eq!(repeat(small, &SERVER, small.model(&SERVER), 100_000).1, None);
    let seconds @ [cpu, gpu] = middling.model(&SERVER);
    let (total, first) = repeat(middling, &SERVER, seconds, 1000);
    assert!((first.unwrap() as f64 * (cpu - gpu) - 0.8).abs() < 0.02 && total < 1000.0 * gpu + 1.61);
}

#[test]
fn hopeful_estimates_give_way_to_the_times() {
    for machine in [SERVER, LAPTOP] {
        let own = call(1e6, 1.0, 8);
        for factors in [[1.0, 40.0], [0.02, 1.0], [5.0, 1.0], [0.5, 2.0]] {
            let seconds = [0, 1].map(|i| own.model(&machine)[i] * factors[i]);
            let (total, _) = repeat(own, &machine, seconds, 100_000);
            assert!(total < 1.2e5 * seconds[0].min(seconds[1]), "{factors:?} on {machine:?}");
        }
    }
}

#[test]
fn one_slow_call_does_not_change_the_device_but_many_do() {
    let (mut history, own) = (History::default(), call(1e6, 0.05, 8));
    history.learn(&own, &SERVER, true, 1e-3);
    history.learn(&own, &SERVER, false, 3e-4);
    let prefers_gpu = |_| {
        history.learn(&own, &SERVER, false, 1e-2);
        let estimates = history.choose(&own, &SERVER, 0.0, &|| true).estimates;
        estimates.gpu < estimates.cpu
    };
    assert!((0..20).map(prefers_gpu).position(|prefers| prefers).is_some_and(|calls| calls > 2));
}

#[test]
fn a_cold_first_call_does_not_rule_the_gpu_out() {
    let (mut history, own) = (History::default(), call(1e6, 1.0, 8));
    history.learn(&own, &SERVER, true, 10.0 * own.model(&SERVER)[0]);
    assert!(history.choose(&own, &SERVER, 0.0, &|| true).is_gpu);
}

#[test]
fn jobs_go_to_the_gpu_with_the_most_to_spare() {
    let mut cards = Cards::of([(0, 20), (1, 132), (3, 132)]);
    assert_eq!([(); 3].map(|()| cards.take()), [Some(1), Some(3), Some(1)]);
    [1, 3, 1].into_iter().for_each(|ordinal| cards.release(ordinal));
    assert!(cards.give_up(1, false) && cards.next() == Some(3));
    assert!(cards.give_up(3, true) && cards.next() == Some(0));
    assert!(!cards.give_up(0, true) && cards.next() == Some(3));
    assert!(cards.give_up(3, false) && !cards.give_up(0, false) && cards.next().is_none());
}

#[test]
fn a_full_gpu_is_left_alone_for_a_while() {
    let (mut history, own) = (History::default(), call(3e6, 1.0, 1));
    history.learn(&own, &SERVER, true, own.model(&SERVER)[1]);
    history.back_off(0.01);
    let waited = (0..100).position(|_| history.choose(&own, &SERVER, 0.0, &|| true).is_gpu);
    assert!(waited.is_some_and(|calls| calls > 3));
}

#[test]
fn a_calibration_is_read_back_unless_it_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let (path, found) = (folder.path().join("machines/a.txt"), Calibration { gpu: "A = B".into(), machine: LAPTOP });
    found.store(&path).unwrap();
    assert_eq!(Calibration::load(&path), Some(found));
    let text = std::fs::read_to_string(&path).unwrap();
    for (old, new) in [("version = 1", "version = 2"), ("0.02", "NaN"), ("0.02", "0"), ("bus_rate", "")] {
        std::fs::write(&path, text.replace(old, new)).unwrap();
        assert_eq!(Calibration::load(&path), None);
    }
}

#[test]
#[ignore = "needs NVRTC; scripts/test installs it and runs this"]
fn every_kernel_compiles_for_old_and_new_gpus() {
    for arch in [75, 90, 120] {
        let nvrtc = crate::cuda::Nvrtc::find(13, arch).unwrap();
        assert!(!nvrtc.compile(&super::probe::program().all_files(), arch).unwrap().is_empty());
    }
}

mod gpu {
    #[test]
    #[ignore = "needs a GPU"]
    fn tiny_arrays_and_a_probe_measure_the_machine() {
        let machine = super::super::probe::measure(crate::cuda::Gpu::open(0).unwrap()).unwrap();
        assert!(
            [machine.cpu_speed, machine.gpu_speed, machine.bus_rate, machine.compile].iter().all(|own| own.is_normal())
        );
    }
}
