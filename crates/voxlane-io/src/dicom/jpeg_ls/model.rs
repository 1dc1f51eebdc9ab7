//! The adaptive model of JPEG-LS, which decodes a scan line by line (ITU-T T.87, annexes A, B and F).

use super::bits::Bits;

/// For each state of the run mode, the logarithm of the run that one bit stands for.
const RUN_ORDERS: [u32; 32] =
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The coding parameters that a stream may set. Zero stands for the default.
#[derive(Clone, Copy, Default)]
pub(super) struct Presets {
    pub greatest: i32,
    pub thresholds: [i32; 3],
    pub reset: i32,
}

impl Presets {
    /// With the defaults for samples of `bits` bits, if the parameters are allowed.
    pub fn completed(self, bits: u32, near: i32) -> Option<Self> {
        let or = |own: i32, default: i32| if own == 0 { default } else { own };
        let greatest = or(self.greatest, (1 << bits) - 1);
        let mut thresholds = [0; 3];
        let mut least = near + 1;
        for (i, (basic, floor)) in [(3, 2), (7, 3), (21, 4)].into_iter().enumerate() {
            let scaled = match greatest {
                128.. => (greatest.min(4095) + 128) / 256 * (basic - floor) + floor,
                _ => basic / (256 / (greatest + 1)),
            };
            let default = floor.max(scaled + (2 * floor - 1) * near);
            thresholds[i] = or(self.thresholds[i], if (least..=greatest).contains(&default) { default } else { least });
            least = thresholds[i];
        }
        let reset = or(self.reset, 64);
        let is_allowed = greatest < 1 << bits && near <= greatest / 2 && reset >= 3 && thresholds.is_sorted();
        (is_allowed && thresholds[0] > near).then_some(Self { greatest, thresholds, reset })
    }
}

/// What has been seen in one kind of neighbourhood.
#[derive(Clone, Copy)]
struct Context {
    /// The sum of the errors' magnitudes.
    magnitude: u64,
    /// The sum of the errors; at the end of a run, how many were negative.
    bias: i32,
    correction: i32,
    count: i32,
}

impl Context {
    /// The order of the Golomb code for a sum of magnitudes.
    #[inline]
    fn order(&self, magnitude: u64) -> u32 {
        let count = self.count as u64;
        let order = count.leading_zeros().saturating_sub(magnitude.leading_zeros());
        order + u32::from(count << order < magnitude)
    }

    #[inline]
    fn count_one(&mut self, reset: i32) {
        if self.count == reset {
            self.magnitude >>= 1;
            self.bias >>= 1;
            self.count >>= 1;
        }
        self.count += 1;
    }

    #[inline]
    fn correct_bias(&mut self) {
        if self.bias <= -self.count {
            self.bias = (self.bias + self.count).max(1 - self.count);
            self.correction = (self.correction - 1).max(-128);
        } else if self.bias > 0 {
            self.bias = (self.bias - self.count).min(0);
            self.correction = (self.correction + 1).min(127);
        }
    }
}

pub(super) struct Model<'a> {
    pub bits: Bits<'a>,
    presets: Presets,
    /// By how much a sample may be off.
    near: i32,
    /// How many errors there can be, and the bits that one takes.
    range: i32,
    error_bits: u32,
    /// The most bits of one code.
    limit: u32,
    /// The region of each gradient from the negative of the last threshold to that itself.
    regions: Vec<i8>,
    regular: [Context; 365],
    /// For the end of a run, where the neighbours to the left and above differ and where they do not.
    run_ends: [Context; 2],
}

impl<'a> Model<'a> {
    pub fn new(data: &'a [u8], presets: Presets, near: i32) -> Self {
        let range = (presets.greatest + 2 * near) / (2 * near + 1) + 1;
        let sample_bits = (presets.greatest.ilog2() + 1).max(2);
        let fresh = Context { magnitude: ((range + 32) / 64).max(2) as u64, bias: 0, correction: 0, count: 1 };
        let region = |gradient: i32| {
            let passed = presets.thresholds.iter().filter(|&&threshold| gradient.abs() >= threshold).count();
            (passed as i8 + i8::from(gradient.abs() > near)) * gradient.signum() as i8
        };
        Self {
            bits: Bits::new(data),
            presets,
            near,
            range,
            error_bits: (range as u32).next_power_of_two().ilog2(),
            limit: 2 * (sample_bits + sample_bits.max(8)),
            regions: (-presets.thresholds[2]..=presets.thresholds[2]).map(region).collect(),
            regular: [fresh; 365],
            run_ends: [fresh; 2],
        }
    }

    /// Decodes a line of pixels with `N` samples. It and the one above have a spare pixel at each end.
    pub fn line<const N: usize>(&mut self, above: &mut [u16], line: &mut [u16], run_state: &mut usize) -> Option<()> {
        let (above, line) = (above.as_chunks_mut::<N>().0, line.as_chunks_mut::<N>().0);
        let end = line.len() - 1;
        above[end] = above[end - 1];
        line[0] = above[1];
        let mut x = 1;
        while x < end {
            let [left, corner, up, ahead] = [line[x - 1], above[x - 1], above[x], above[x + 1]];
            let contexts: [i32; N] = std::array::from_fn(|i| {
                81 * self.region(ahead[i], up[i]) + 9 * self.region(up[i], corner[i]) + self.region(corner[i], left[i])
            });
            if contexts != [0; N] {
                for i in 0..N {
                    let [a, b, c] = [left[i], up[i], corner[i]].map(i32::from);
                    line[x][i] = self.sample(contexts[i], (a + b - c).max(a.min(b)).min(a.max(b)))?;
                }
            } else {
                let run = self.run(end - x, run_state)?;
                line[x..x + run].fill(left);
                x += run;
                if x == end {
                    break;
                }
                for i in 0..N {
                    line[x][i] = self.run_end(left[i].into(), above[x][i].into(), N == 1, *run_state)?;
                }
                *run_state = run_state.saturating_sub(1);
            }
            x += 1;
        }
        (!self.bits.is_overrun()).then_some(())
    }

    #[inline]
    fn region(&self, a: u16, b: u16) -> i32 {
        let last = self.presets.thresholds[2];
        self.regions[((i32::from(a) - i32::from(b)).max(-last).min(last) + last) as usize].into()
    }

    /// A Golomb code of at most `limit` bits.
    #[inline]
    fn code(&mut self, order: u32, limit: u32) -> Option<i32> {
        let zeros = self.bits.unary()?;
        let is_escape = zeros + self.error_bits + 1 >= limit;
        let code =
            if is_escape { self.bits.take(self.error_bits) + 1 } else { (zeros << order) | self.bits.take(order) };
        (code <= 2 * self.range as u32).then_some(code as i32)
    }

    #[inline]
    fn restored(&self, predicted: i32, error: i32) -> u16 {
        let step = 2 * self.near + 1;
        let sample = match predicted + error * step {
            low if low < -self.near => low + self.range * step,
            high if high > self.presets.greatest + self.near => high - self.range * step,
            sample => sample,
        };
        sample.max(0).min(self.presets.greatest) as u16
    }

    /// A sample in the regular mode.
    #[inline]
    fn sample(&mut self, signed_context: i32, predicted: i32) -> Option<u16> {
        let sign = (signed_context >> 31) | 1;
        let index = signed_context.unsigned_abs() as usize;
        let mut context = self.regular[index];
        let predicted = (predicted + sign * context.correction).max(0).min(self.presets.greatest);
        let order = context.order(context.magnitude);
        let code = self.code(order, self.limit)?;
        let is_mirrored = order == 0 && self.near == 0 && 2 * context.bias <= -context.count;
        let error = (code >> 1) ^ -((code & 1) ^ i32::from(is_mirrored));
        context.magnitude += u64::from(error.unsigned_abs());
        context.bias += error * (2 * self.near + 1);
        context.count_one(self.presets.reset);
        context.correct_bias();
        self.regular[index] = context;
        Some(self.restored(predicted, sign * error))
    }

    /// The length of a run, in a line with `room` more pixels.
    fn run(&mut self, room: usize, state: &mut usize) -> Option<usize> {
        let mut run = 0;
        while self.bits.take(1) == 1 {
            run += 1 << RUN_ORDERS[*state];
            if run <= room {
                *state = (*state + 1).min(RUN_ORDERS.len() - 1);
            }
            if run >= room {
                return Some(room);
            }
        }
        Some(run + self.bits.take(RUN_ORDERS[*state]) as usize).filter(|&run| run < room)
    }

    /// The sample that ends a run. Only one that `is_alone` in its pixel is sure to differ from the run.
    fn run_end(&mut self, left: i32, up: i32, is_alone: bool, state: usize) -> Option<u16> {
        let is_flat = is_alone && (left - up).abs() <= self.near;
        let mut context = self.run_ends[usize::from(is_flat)];
        let order = context.order(context.magnitude + if is_flat { context.count as u64 / 2 } else { 0 });
        let code = self.code(order, self.limit - RUN_ORDERS[state] - 1)?;
        let mapped = code + i32::from(is_flat);
        let is_negative = (order != 0 || 2 * context.bias >= context.count) == (mapped % 2 == 1);
        let error = (mapped + 1) / 2 * if is_negative { -1 } else { 1 };
        context.bias += i32::from(error < 0);
        context.magnitude += (code + 1 - i32::from(is_flat)) as u64 / 2;
        context.count_one(self.presets.reset);
        self.run_ends[usize::from(is_flat)] = context;
        Some(if is_flat {
            self.restored(left, error)
        } else {
            self.restored(up, if up < left { -error } else { error })
        })
    }
}
