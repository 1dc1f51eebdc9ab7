// What is known of a group, and the results that follow from it. Mirrors cpu/tally.rs and cpu/finish.rs.
#pragma once
#include "deviation.cuh"
#include "groups.cuh"
#include "quantile.cuh"

constexpr int PICKS = QUANTILES + (MEDIAN_PICK >= 0);
// Of all values, and of the inner ones.
constexpr bool HAS_DEVIATION = WANTED >> DEVIATION & 1, HAS_INNER_DEVIATION = WANTED >> INNER_DEVIATION & 1;
// Which extremes are needed.
constexpr bool NEEDS_BOTH = DIGIT_SUM || POWERS || HAS_DEVIATION || WANTED >> RANGE & 1;
constexpr bool NEEDS_LEAST = NEEDS_BOTH || WANTED >> MIN & 1 || WANTED >> ARG_MIN & 1;
constexpr bool NEEDS_MOST = NEEDS_BOTH || PROPAGATE || WANTED >> MAX & 1 || WANTED >> ARG_MAX & 1;

// Mirrors launch.rs.
struct OutputEntry {
  u64 address, fill;
  i64 stat, real_bytes, first, second;
};

struct QuantileEntry {
  double q;
  i64 method;
};

struct GroupLaunch {
  Groups groups;
  // Null if they are few enough for the arrays after them.
  const OutputEntry *outputs;
  const QuantileEntry *quantiles;
  OutputEntry near_outputs[4];
  QuantileEntry near_quantiles[4];
  i64 output_count;
  double ddof, bin_width, clip_factors[2];
  // Raised when a sum does not fit, a pass must be repeated, or a table is full.
  u32 *flag;

  INLINE OutputEntry output(int i) const { return outputs ? outputs[i] : near_outputs[i]; }
  INLINE QuantileEntry quantile(int i) const { return quantiles ? quantiles[i] : near_quantiles[i]; }
};

// Plain sums in `double`, whose order is left to chance. They count only where every order gives the same `float`, which
// is then that of the digits too. The bounds are those of cpu/estimate/proof.rs.
struct Estimate {
  // Of the distances from the pivot, and of their squares.
  double sum, squares;
  // The bits of a `float` that all blocks have measured from, with bit 32 set.
  u64 pivot;
  // The most values that one thread has added, and the blocks that have joined theirs.
  u64 longest_run, joined;

  INLINE double origin() const { return __uint_as_float(u32(pivot)); }

  // No value has gone through more additions than are counted here. The spare ones cover the rest of the way.
  INLINE double relative_error() const { return double(longest_run + joined + 64) * 0x1p-52; }

  INLINE double total(double count) const { return sum + count * origin(); }

  INLINE double variance(double count) const { return squares / count - sum / count * (sum / count); }
};

// Every quantity starts at zero, so a minimum is kept as the maximum of the complements.
struct Tally {
  u64 count, not_min, max, key_sum, not_first_at, last_at, first, last, not_min_at, not_max_at;
  // Two digits for the sum, and for each power.
  u64 digits[10];
  u64 mode_times, mode, entropy, uniformity;
  Deviation deviation, inner_deviation;
  // How far the centre of the powers has moved, and whether they must be summed again.
  double shift;
  Estimate estimate;

  INLINE Key least() const { return ~not_min & KEY_MAX; }
  INLINE Key most() const { return max; }
  INLINE bool is_spoiled() const { return PROPAGATE && most() == KEY_MAX; }
  INLINE bool is_finite() const { return isfinite(value_of(least())) && isfinite(value_of(most())); }

  // Whether the estimate rounds to the same floats as the digits would.
  INLINE bool is_proven(double ddof) const {
    if (!ESTIMATES || estimate.joined == 0 || count >> 32 || !is_finite() || !isfinite(estimate.sum)) return false;
    const double low = value_of(least()), high = value_of(most()), n = double(count);
    const auto agree = [](Stat stat, double a, double b) {
      return !(WANTED >> stat & 1) || __float_as_uint(float(a)) == __float_as_uint(float(b));
    };
    const double sum = estimate.total(n), error = estimate.relative_error() * n * (fmax(-low, high) + 2 * fabs(estimate.origin()));
    if (DIGIT_SUM && !(agree(SUM, sum - error, sum + error) && agree(MEAN, (sum - error) / n, (sum + error) / n))) return false;
    if (!POWERS || low == high || !(n > ddof)) return true;
    // The square of the mean errs by at most twice as much as the mean of the squares.
    const double slack = 3 * estimate.relative_error() * estimate.squares / n + 0x1p-47 * (high - low) * (high - low);
    const double below = (estimate.variance(n) - slack) * (n / (n - ddof)), above = (estimate.variance(n) + slack) * (n / (n - ddof));
    return below > 0 && agree(VAR, below, above) && agree(STD, sqrt(below), sqrt(above));
  }

  INLINE double moment(int power) const { return total(digits + 2 * power, count) / double(count); }

  // Moves the centre of the powers to the mean and clears the digits, if they must be summed again about that.
  INLINE bool recentre() {
    if (!is_finite() || least() >= most() || !is_off_centre(moment(1), moment(2))) return false;
    shift = moment(1);
    for (u64 &digit : digits) digit = 0;
    return true;
  }
};

// Adds values to the digits of the sum and of the powers.
struct Sums {
  Rounders rounders;
  SpreadScale spread;
  double scale;
  Key least;

  INLINE Sums(const Tally &tally)
      : rounders(tally.count), spread(tally.least(), tally.most()), scale(sum_scale(tally.least(), tally.most())),
        least(tally.least()) {
    spread.centre += tally.shift;
  }

  static INLINE constexpr bool has_digit(int digit) { return digit < 2 ? DIGIT_SUM : digit < 2 + 2 * POWERS; }

  // Takes a key, or an Ordered.
  template <class T>
  INLINE void add(u64 *digits, T value) const {
    if (DIGIT_SUM) rounders.add(digits, value_of(value) * scale);
    const double distance = (IS_FLOAT ? value_of(value) : measured(Key(value), least)) * spread.scale - spread.centre, square = distance * distance;
    if (POWERS >= 2) rounders.add(digits + 2, distance), rounders.add(digits + 4, square);
    if (POWERS >= 4) rounders.add(digits + 6, distance * square), rounders.add(digits + 8, square * square);
  }
};

// A quantile: the keys on both sides, which are the same if the higher has no weight.
struct Pick {
  Key low, high;
  double weight;

  INLINE double value() const { return between(low, high, weight); }
};

INLINE Band whole_band(const Tally &tally) { return {tally.least(), tally.most(), tally.count}; }
INLINE Band inner_band(const Tally &tally, const Pick *picks) { return {picks[INNER_LOW].low, picks[INNER_HIGH].low, tally.count}; }

// For a crew that has all of a group's keys, of which `each` shows a thread its share.
template <class Crew, class Each>
INLINE void add_deviations(Tally &tally, const Pick *picks, Each each) {
  if (HAS_DEVIATION) tally.deviation = whole_band(tally).complete<Crew>(each);
  if (HAS_INNER_DEVIATION) tally.inner_deviation = inner_band(tally, picks).complete<Crew>(each);
}

// Gives keys in the order of the distances from a median.
struct Distances {
  Pick median;
  double centre;

  INLINE Distances(Pick median) : median(median), centre(IS_FLOAT ? median.value() : 0) {}

  INLINE Key of(Key key) const {
    if (!IS_FLOAT) return key >= median.high ? key - median.high : median.low - key;
    const double distance = fabs(value_of(key) - centre);
    return Key(KEY_BITS == 32 ? __float_as_uint(float(distance)) : to_bits(distance)) | SIGN;
  }
};

INLINE double mad_of(Pick median, Pick distance) {
  if (IS_FLOAT) return isfinite(median.value()) ? distance.value() : not_a_number();
  const double way = double(distance.high - distance.low) * distance.weight;
  return double(distance.low + Key(way)) + (way - floor(way)) + double(median.high - median.low) * 0.5;
}

// What a key is counted as in a census: itself, or the bits of its bin's number.
INLINE u64 census_id(const GroupLaunch &job, bool bins, Key key) {
  return bins ? to_bits(floor(value_of(key) / job.bin_width) + 0.0) : key;
}

INLINE u64 hash(u64 id) {
  const u64 mixed = id * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
}

// The results of one group.
struct Results {
  const GroupLaunch &job;
  const Tally &tally;
  const Pick *picks;

  INLINE void write(i64 slot) const {
#pragma unroll 1
    for (int i = 0; i < job.output_count; i++) {
      const OutputEntry output = job.output(i);
      const int bytes = output.real_bytes ? output.real_bytes : is_index(output.stat) ? 8 : KEY_BITS / 8;
      const u64 bits = tally.count == 0 ? output.fill : output.real_bytes ? real_bits(output) : exact_bits(output);
      if (bytes == 8) reinterpret_cast<u64 *>(output.address)[slot] = bits;
      else if (bytes == 4) reinterpret_cast<u32 *>(output.address)[slot] = bits;
      else reinterpret_cast<Widened *>(output.address)[slot] = bits;
    }
  }

  // Of a group that has values, for a statistic that is wanted and is made of no quantile but the median.
  INLINE double real_of(Stat stat) const { return real({0, 0, stat, 8, 0, 0}); }

 private:
  // A statistic that no output has is not compiled.
  static INLINE bool is(i64 stat, Stat which) { return (WANTED >> which & 1) && stat == which; }
  static INLINE bool is_index(i64 stat) { return is(stat, COUNT) || is(stat, SUM) || is(stat, ARG_MIN) || is(stat, ARG_MAX); }

  INLINE Pick pick(i64 number) const { return picks[PICKS > 1 ? number : 0]; }

  INLINE u64 whole_sum() const { return tally.key_sum - tally.count * BIAS; }
  INLINE double whole_value() const { return IS_SIGNED ? double(i64(whole_sum())) : double(whole_sum()); }
  INLINE bool sum_fits() const { return !IS_FLOAT && (!DIGIT_SUM || fabs(divided_sum(1) - whole_value()) < 9e18); }

  INLINE double divided_sum(double divisor) const {
    if (!tally.is_finite()) return value_of(tally.least()) + value_of(tally.most());
    if (tally.is_proven(job.ddof)) return tally.estimate.total(double(tally.count)) / divisor;
    return total(tally.digits, tally.count) / divisor / sum_scale(tally.least(), tally.most());
  }

  INLINE u64 exact_bits(const OutputEntry &output) const {
    const i64 stat = output.stat;
    if (is(stat, COUNT)) return tally.count;
    if (is(stat, ARG_MIN)) return ~tally.not_min_at;
    if (is(stat, ARG_MAX)) return ~tally.not_max_at;
    if (is(stat, SUM) && !IS_FLOAT) {
      if (!sum_fits()) *job.flag = 1;
      return whole_sum();
    }
    const Key key = is(stat, MIN) ? tally.least() : is(stat, MAX) ? tally.most() : is(stat, MODE) ? Key(tally.mode)
                  : is(stat, FIRST) ? Key(tally.first) : is(stat, LAST) ? Key(tally.last)
                  : is(stat, QUANTILE) ? pick(output.first).low : 0;
    return bits_of(tally.is_spoiled() ? KEY_MAX : key);
  }

  // Of the values times a factor.
  INLINE double mean_square(double factor) const {
    const double least = value_of(tally.least()), low = least * factor, high = value_of(tally.most()) * factor;
    if (!tally.is_finite() || tally.least() >= tally.most()) return fmax(low * low, high * high);
    const SpreadScale scaled(tally.least(), tally.most());
    const double spread = sqrt(Central(tally.moment(1), tally.moment(2), 0, 0).second) / scaled.scale * factor;
    const double mean = ((scaled.centre + tally.shift + tally.moment(1)) / scaled.scale + (IS_FLOAT ? 0 : least)) * factor;
    return mean * mean + spread * spread;
  }

  INLINE u64 real_bits(const OutputEntry &output) const {
    const double value = real(output);
    const bool is_number = !isnan(value) && !tally.is_spoiled();
    if (output.real_bytes == 4) return is_number ? __float_as_uint(float(value)) : 0x7fc00000;
    return to_bits(is_number ? value : not_a_number());
  }

  INLINE double real(const OutputEntry &output) const {
    const i64 stat = output.stat;
    const double count = double(tally.count);
    if (is(stat, QUANTILE)) return pick(output.first).value();
    if (is(stat, SUM)) return divided_sum(1);
    if (is(stat, MEAN)) {
      if (sum_fits()) return whole_value() / count;
      return tally.least() == tally.most() ? value_of(tally.least()) : divided_sum(count);
    }
    if (is(stat, RANGE)) return measured(tally.most(), tally.least()) - measured(tally.least(), tally.least());
    if (is(stat, IQR)) {
      const Pick low = pick(output.first), high = pick(output.second);
      return spread(low.low, low.high, low.weight, high.low, high.high, high.weight);
    }
    if (is(stat, MAD)) return mad_of(pick(MEDIAN_PICK), pick(QUANTILES));
    if (is(stat, ENTROPY)) return double(tally.entropy) * ENTROPY_UNIT;
    if (is(stat, UNIFORMITY)) return double(tally.uniformity) / double(uniformity_term(tally.count, tally.count));
    if (is(stat, DEVIATION)) return whole_band(tally).value(tally.deviation);
    if (is(stat, INNER_DEVIATION)) return inner_band(tally, picks).value(tally.inner_deviation);
    if (POWERS == 0) return 0;
    if (is(stat, ENERGY) || is(stat, RMS)) {
      const double factor = sum_scale(tally.least(), tally.most()), square = mean_square(factor), energy = square * count / factor / factor;
      return is(stat, RMS) ? sqrt(square) / factor : IS_FLOAT ? energy : rint(energy);
    }

    const bool is_spread = is(stat, VAR) || is(stat, STD);
    if (!tally.is_finite() || (is_spread && !(count > job.ddof))) return not_a_number();
    if (tally.least() == tally.most()) return 0;
    if (tally.is_proven(job.ddof)) {
      const double variance = tally.estimate.variance(count) * (count / (count - job.ddof));
      return is(stat, VAR) ? variance : sqrt(variance);
    }
    const Central central(tally.moment(1), tally.moment(2), POWERS > 2 ? tally.moment(3) : 0, POWERS > 2 ? tally.moment(4) : 0);
    if (is(stat, SKEW)) return central.third / (central.second * sqrt(central.second));
    if (is(stat, KURTOSIS)) return central.fourth / (central.second * central.second) - 3;
    const double scaled = central.second * (count / (count - job.ddof)), scale = SpreadScale(tally.least(), tally.most()).scale;
    return is(stat, VAR) ? scaled / scale / scale : sqrt(scaled) / scale;
  }
};
