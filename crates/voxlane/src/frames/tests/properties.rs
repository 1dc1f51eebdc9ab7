//! Random chains on random frames.

use std::ops::Range;

use fastrand::Rng;

use super::reference::{Image, describe};
use crate::array::Indices;
use crate::frames::step::Step;
use crate::testing::groups::{ALL_STATS, Stored};
use crate::testing::{array, element, for_seeds, pick};
use crate::{Array, Brush, DType, Device, NanRule, Operand, Options, Pipeline, Reduce, Rules, Source, Stat, Threshold};

/// The name, value and tolerance of each column.
type Row = Vec<(String, f64, f64)>;

pub(super) struct Case {
    pub frames: Array,
    /// The image steps, and the same with measurements among them.
    images: Pipeline,
    measured: Pipeline,
    gives_frames: bool,
}

fn image_step(random: &mut Rng, frame: [usize; 2], size: [usize; 2], has_median: bool) -> Step {
    let shape = pick(random, &[frame, size]);
    let operand = match random.u8(..3) {
        0 => Operand::Number(2.5),
        1 if has_median => Operand::Median,
        _ => Operand::Image(array(DType::I16, &shape, |_| random.u64(1..40))),
    };
    let is_small = size[0] * size[1] < 20_000;
    let radius = pick(random, if is_small { &[0.0, 1.0, 1.5, 2.0, 3.2, 8.0] } else { &[1.0, 2.0, 3.0] });
    let brush = if random.bool() { Brush::Disc(radius) } else { Brush::Square(radius as usize) };
    match random.u8(..18) {
        0..3 => Step::Subtract(operand),
        3 => Step::Divide(operand),
        4 => Step::Scale(-0.3),
        5 => Step::Abs,
        6 => Step::Invert(Some(100.0)),
        7 => Step::Clip(-1.0, 90.0),
        8..12 => Step::Gaussian(pick(random, &[0.0, 0.4, 1.0, 1.0, 1.6, 2.9, 6.0])),
        12 | 13 => Step::Threshold(threshold(random)),
        14 => Step::Erode(brush),
        15 => Step::Dilate(brush),
        16 => Step::Open(brush),
        _ => Step::Close(brush),
    }
}

fn threshold(random: &mut Rng) -> Threshold {
    pick(random, &[Threshold::Otsu, Threshold::Spread(0.31), Threshold::Value(0.5), Threshold::Value(-1.5)])
}

impl Case {
    pub fn new(seed: u64, sides: Range<usize>) -> Self {
        let random = &mut Rng::with_seed(seed);
        let size = [(); 2].map(|()| random.usize(sides.clone()));
        let frame = size.map(|side| side + pick(random, &[0, 3, sides.end.min(90)]));
        let leading = if sides.start > 100 { &[2][..] } else { pick(random, &[&[][..], &[5], &[2, 3]]) };
        let (dtype, kind) = (DType::ALL[seed as usize % DType::ALL.len()], random.u8(..4));
        let has_specials = random.u8(..3) == 0;
        let frames = array(dtype, &[leading, &frame].concat(), |_| element(random, dtype, kind, has_specials));
        let corners =
            Vec::from_iter((0..random.usize(1..4)).map(|_| [0, 1].map(|i| random.usize(..=frame[i] - size[i]))));
        let mut images = Pipeline::new().crop(&corners, size[0], size[1]);
        let (mut measured, count, when) = (images.clone(), random.usize(..5), random.usize(..7));
        for index in 0..=count {
            if index == when.min(count) && when < 5 {
                let stats = Vec::from_iter(ALL_STATS.into_iter().filter(|&stat| stat == Stat::Max || random.bool()));
                let rules = Rules::default().nan(pick(random, &[NanRule::Omit, NanRule::Propagate])).ddof(1);
                let has_bins = stats.contains(&Stat::Entropy) && random.bool();
                measured = measured.stats(&stats, if has_bins { rules.bin_width(2.0) } else { rules });
            }
            if index < count {
                images = images.then(image_step(random, frame, size, index == 0 && !leading.is_empty()));
                measured.steps.extend(images.steps.last().cloned());
            }
        }
        measured = measured.centroid();
        if random.u8(..4) > 0 {
            measured = if random.u8(..4) > 0 { measured.threshold(threshold(random)) } else { measured };
            measured = measured.blobs(pick(random, &[None, None, Some(1), Some(3), Some(20)]), pick(random, &[4, 8]));
        }
        Self { frames, images, measured, gives_frames: seed % 5 == 2 }
    }

    pub fn pipeline(&self) -> Pipeline {
        if self.gives_frames { self.images.clone() } else { self.measured.clone() }
    }

    /// For each window its last image, and its rows.
    fn expected(&self) -> (Vec<f32>, Vec<Row>) {
        let (pipeline, leading) = (self.pipeline(), &self.frames.shape()[..self.frames.shape().len() - 2]);
        let (corners, size) = pipeline.windows().unwrap();
        let cut = |from: &Array, index: &[usize], [top, left]: [usize; 2]| {
            let (view, pixels) = (from.view(), Indices(size.to_vec()));
            let pixel = |at: Vec<usize>| match view.get(&[index, &[top + at[0], left + at[1]]].concat()) {
                crate::Scalar::Int(value) => value as f32,
                other => other.to_f64() as f32,
            };
            Image { values: pixels.iter().map(pixel).collect(), size }
        };
        let on_cpu = |job: Reduce<'static>| job.options(Options::new().device(Device::Cpu));
        let axes = Vec::from_iter(0..leading.len() as isize);
        let median = on_cpu(Reduce::new(&[Stat::Median]).axes(&axes)).run(&self.frames).unwrap().remove(0);
        let (mut pixels, mut rows) = (Vec::new(), Vec::new());
        for (frame, index) in Indices(leading.to_vec()).iter().enumerate() {
            for (window, &corner) in corners.iter().enumerate() {
                let (mut image, mut cutoff) = (cut(&self.frames, &index, corner), None);
                let mut row = vec![("frame".into(), frame as f64, 0.0), ("window".into(), window as f64, 0.0)];
                let mut blobs = None;
                for step in &pipeline.steps {
                    match &**step {
                        Step::Stats(stats, rules) => {
                            let job = Reduce::new(stats).nan(rules.nan).ddof(rules.ddof);
                            let job = on_cpu(rules.bin_width.into_iter().fold(job, Reduce::bin_width));
                            let results = job.run(&Array::from_slice(&image.values, &size).unwrap()).unwrap();
                            let values = results.iter().map(|result| result.view().get(&[]).to_f64());
                            // Those results are rounded to f32.
                            row.extend(stats.iter().zip(values).map(|(stat, value)| (stat.to_string(), value, -1.0)));
                        }
                        Step::Centroid => {
                            let ([y, x], tolerance) = image.centroid();
                            let both = [("centroid_y", y + corner[0] as f64), ("centroid_x", x + corner[1] as f64)];
                            row.extend(
                                both.map(|(name, at)| (name.into(), at, tolerance))
                                    .into_iter()
                                    .filter(|_| tolerance < 1.0),
                            );
                        }
                        Step::Blobs { keep, connectivity } => {
                            let mut found = match &cutoff {
                                Some((before, level)) => Image::blobs(before, |value| value > *level, *connectivity),
                                None => image.blobs(|value| value != 0.0 && !value.is_nan(), *connectivity),
                            };
                            found.sort_by_key(|blob| keep.map(|_| std::cmp::Reverse(blob.len())));
                            found.truncate(keep.unwrap_or(usize::MAX));
                            blobs = Some(found);
                        }
                        _ => {}
                    }
                    cutoff = if let Step::Threshold(level) = &**step {
                        Some((image.clone(), image.level(*level)))
                    } else {
                        None
                    };
                    image = image.after(step, |operand| match operand {
                        Operand::Number(value) => Image { values: vec![*value as f32; size[0] * size[1]], size },
                        Operand::Image(given) | Operand::Placed(given, _) => {
                            cut(given, &[], if given.shape() == size { [0, 0] } else { corner })
                        }
                        Operand::Median => cut(&median, &[], corner),
                    });
                }
                pixels.extend(image.values);
                match blobs {
                    None => rows.push(row),
                    Some(blobs) => rows.extend(blobs.iter().map(|blob| [row.clone(), describe(blob, corner)].concat())),
                }
            }
        }
        (pixels, rows)
    }

    fn check(&self, seed: u64, backends: &[Options<'_>]) {
        let (pipeline, (pixels, rows)) = (self.pipeline(), self.expected());
        let is_near = |a: f64, b: f64, tolerance: f64| {
            let rounded = tolerance < 0.0 && ((a as f32) as f64 == b || (a - b).abs() <= 2e-7 * b.abs());
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance || rounded
        };
        let stored = Stored(self.frames.view(), seed.is_multiple_of(2).then_some(7));
        for &options in backends {
            let mut first = None;
            let tight = if pixels.len() < 20_000 { options.memory(50_000) } else { options };
            for (frames, options) in [(&self.frames as &dyn Source, options), (&stored, tight.threads(3))] {
                let bytes = if self.gives_frames {
                    let result = pipeline.run_frames(frames, options).unwrap();
                    for (i, (&ours, &theirs)) in result.as_slice::<f32>().unwrap().iter().zip(&pixels).enumerate() {
                        assert!(
                            is_near(ours.into(), theirs.into(), 0.0),
                            "seed {seed}, {i}: {ours} for {theirs}, {pipeline:?}"
                        );
                    }
                    result.as_bytes().to_vec()
                } else {
                    let table = pipeline.run(frames, options).unwrap();
                    assert_eq!(table.len(), rows.len(), "seed {seed}: {pipeline:?}");
                    for (i, (name, theirs, tolerance)) in
                        rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |cell| (i, cell)))
                    {
                        let ours = table.column(name).unwrap().view().get(&[i]).to_f64();
                        assert!(
                            is_near(ours, *theirs, *tolerance),
                            "seed {seed}, {name}[{i}]: {ours} for {theirs}, {pipeline:?}"
                        );
                    }
                    table.columns().iter().flat_map(|(_, column)| column.as_bytes()).copied().collect()
                };
                assert!(*first.get_or_insert_with(|| bytes.clone()) == bytes, "seed {seed}: the batches change bits");
            }
        }
    }
}

fn check(first: u64, count: u64, sides: Range<usize>, backends: &[Options<'_>]) {
    for_seeds(first, count, |seed| Case::new(seed, sides.clone()).check(seed, backends));
}

pub(super) fn tiny_arrays_agree_with_the_reference(backends: &[Options<'_>]) {
    check(0, 48, 1..12, backends);
}

pub(super) fn chains_agree_with_the_reference(backends: &[Options<'_>]) {
    check(100, 40, 8..135, backends);
}

pub(super) fn large_windows_agree_with_the_reference(backends: &[Options<'_>]) {
    check(200, 6, 150..260, backends);
    check(302, 2, 513..530, backends);
}
