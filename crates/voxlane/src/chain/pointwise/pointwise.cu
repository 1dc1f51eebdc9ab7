// One pass of operations on single voxels, which VALUES lists. Mirrors numbers.rs and cpu.rs.
#include "keys.cuh"

using Int = int;
using Long = i64;
using Wide = __int128;
using Single = float;
using Double = double;

enum Type { Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64 };
enum Primitive {
  Negative, Absolute, Sign, Floor, Ceil, Trunc, Rint, Sqrt, Add, Subtract, Multiply, Divide, FloorDivide, Remainder, Power,
  Minimum, Maximum, Fmin, Fmax, And, Or, Xor, LeftShift, RightShift, Less, LessEqual, Equal, NotEqual
};
enum Transcendental { Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Arcsin, Arccos, Arctan, Sinh, Cosh, Tanh, Hypot, Arctan2 };

template <class T> constexpr bool IS_REAL = false;
template <> constexpr bool IS_REAL<float> = true;
template <> constexpr bool IS_REAL<double> = true;
constexpr Wide WIDEST = Wide(~(unsigned __int128)0 >> 1);

// Mirrors cuda.rs.
struct Strided {
  u64 address;
  i64 strides[8];

  template <class T>
  INLINE T &at(const INDEX *index) const {
    u64 own = address;
#pragma unroll
    for (int axis = 0; axis < AXES; axis++) own += index[axis] * strides[axis];
    return *reinterpret_cast<T *>(own);
  }
};

struct PointwiseLaunch {
  Strided inputs[OPERANDS], output;
  i64 shape[8];
  // The halves of an integer, or the bits of a double.
  u64 constants[OPERANDS][2];
  i64 voxels;
  // Gets the number of a check that failed, plus one.
  u32 *flag;
};

INLINE float of_half(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE u16 to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

template <Type TYPE>
INLINE auto load(const Strided &array, const INDEX *at) {
  if constexpr (TYPE == Bool) return array.at<u8>(at) != 0;
  else if constexpr (TYPE == U8) return array.at<u8>(at);
  else if constexpr (TYPE == I8) return array.at<signed char>(at);
  else if constexpr (TYPE == U16) return array.at<u16>(at);
  else if constexpr (TYPE == I16) return array.at<short>(at);
  else if constexpr (TYPE == U32) return array.at<u32>(at);
  else if constexpr (TYPE == I32) return array.at<int>(at);
  else if constexpr (TYPE == U64) return array.at<u64>(at);
  else if constexpr (TYPE == I64) return array.at<i64>(at);
  else if constexpr (TYPE == F16) return of_half(array.at<u16>(at));
  else if constexpr (TYPE == F32) return array.at<float>(at);
  else return array.at<double>(at);
}

template <Type TYPE, class T>
INLINE void store(const Strided &array, const INDEX *at, T value) {
  if constexpr (TYPE == F16) array.at<u16>(at) = value != value ? 0x7e00 : to_half(value);
  else if constexpr (TYPE == F32) array.at<u32>(at) = value != value ? 0x7fc00000 : __float_as_uint(value);
  else if constexpr (TYPE == F64) array.at<double>(at) = value != value ? not_a_number() : value;
  else if constexpr (TYPE <= I8) array.at<u8>(at) = value;
  else if constexpr (TYPE <= I16) array.at<u16>(at) = value;
  else if constexpr (TYPE <= I32) array.at<u32>(at) = value;
  else array.at<u64>(at) = value;
}

template <class T>
INLINE T constant(const u64 (&bits)[2]) {
  if constexpr (IS_REAL<T>) return __longlong_as_double(bits[0]);
  else return T((unsigned __int128)bits[1] << 64 | bits[0]);
}

template <class To, class From>
INLINE To changed(From value) {
  // The conversions of floats are held to the limits of their results.
  if constexpr (IS_REAL<From> && !IS_REAL<To>) return value != value ? 0 : sizeof(To) == 16 && value > 0 ? To(u64(value)) : To(i64(value));
  else if constexpr (IS_REAL<To> && sizeof(From) == 16) return value < 0 ? To(i64(value)) : To(u64(value));
  else return To(value);
}

template <Type TYPE, class T>
INLINE T cut(T value, u32 *flag, u32 check) {
  if constexpr (TYPE == F16) {
    return of_half(to_half(value));
  } else {
    const T held = TYPE <= U8 ? T(u8(value)) : TYPE == I8 ? T((signed char)value) : TYPE == U16 ? T(u16(value)) : TYPE == I16 ? T(short(value))
                 : TYPE == U32 ? T(u32(value)) : TYPE == I32 ? T(int(value)) : TYPE == U64 ? T(u64(value)) : T(i64(value));
    if (check && held != value) *flag = check;
    return held;
  }
}

// Only a Wide can overflow, and then becomes the greatest.
template <class T>
INLINE T product(T a, T b) {
  if constexpr (sizeof(T) == 16) {
    const unsigned __int128 first = a < 0 ? -a : a, second = b < 0 ? -b : b;
    if (first && second && (first >> 64 || second >> 64 || first * second >> 127)) return WIDEST;
  }
  return a * b;
}

template <Primitive HOW, class T>
INLINE T of_integers(T a, T b) {
  constexpr int BITS = 8 * sizeof(T);
  if constexpr (HOW == Absolute) return a < 0 ? -a : a;
  else if constexpr (HOW == Sign) return (a > 0) - (a < 0);
  else if constexpr (HOW == Multiply) return product(a, b);
  else if constexpr (HOW == And) return a & b;
  else if constexpr (HOW == Or) return a | b;
  else if constexpr (HOW == Xor) return a ^ b;
  else if constexpr (HOW == RightShift) return a >> (b >= 0 && b < BITS ? int(b) : BITS - 1);
  else if constexpr (HOW == LeftShift) return b < 0 || a == 0 ? 0 : product(a, T(1) << (b < 66 ? int(b) : 66) % BITS);
  else if constexpr (HOW == Power) {
    T power = b < 0 ? T(WIDEST) : 1;
    for (int steps = b < 0 ? 0 : b < 66 ? int(b) : 66 + int(b & 1); steps > 0; steps--) power = product(power, a);
    return power;
  } else {
    if (b == 0 || (HOW == Remainder && b == -1)) return 0;
    const T quotient = a / b, rest = a - quotient * b;
    const bool is_turned = rest != 0 && (rest < 0) != (b < 0);
    return HOW == FloorDivide ? quotient - is_turned : is_turned ? rest + b : rest;
  }
}

template <Primitive HOW, class T>
INLINE T of_floats(T a, T b) {
  if constexpr (HOW == Absolute) return fabs(a);
  else if constexpr (HOW == Sign) return a > 0 ? T(1) : a < 0 ? T(-1) : fabs(a);
  else if constexpr (HOW == Floor) return floor(a);
  else if constexpr (HOW == Ceil) return ceil(a);
  else if constexpr (HOW == Trunc) return trunc(a);
  else if constexpr (HOW == Rint) return rint(a);
  else if constexpr (HOW == Sqrt) return sqrt(a);
  else if constexpr (HOW == Multiply) return a * b;
  else if constexpr (HOW == Divide) return a / b;
  else if constexpr (HOW == Power) return pow(double(a), double(b));
  else {
    const T rest = fmod(a, b);
    const bool is_turned = rest != 0 && (b < 0) != (rest < 0);
    if (HOW == Remainder) return is_turned ? rest + b : rest == 0 ? copysign(T(0), b) : rest;
    const T nearly = (a - rest) / b - T(is_turned);
    return b == 0 ? a / b : nearly == 0 ? copysign(T(0), a / b) : floor(nearly) + T(nearly - floor(nearly) > T(0.5));
  }
}

template <Primitive HOW, class T>
INLINE auto apply(T a, T b) {
  if constexpr (HOW == Less) return a < b;
  else if constexpr (HOW == LessEqual) return a <= b;
  else if constexpr (HOW == Equal) return a == b;
  else if constexpr (HOW == NotEqual) return a != b;
  else if constexpr (HOW == Negative) return -a;
  else if constexpr (HOW == Add) return a + b;
  else if constexpr (HOW == Subtract) return a - b;
  else if constexpr (HOW == Minimum) return a < b || a != a ? a : b;
  else if constexpr (HOW == Maximum) return a > b || a != a ? a : b;
  else if constexpr (HOW == Fmin) return a < b || b != b ? a : b;
  else if constexpr (HOW == Fmax) return a > b || b != b ? a : b;
  else if constexpr (IS_REAL<T>) return of_floats<HOW>(a, b);
  else return of_integers<HOW>(a, b);
}

template <class T>
INLINE T WhereOf(Int is_set, T a, T b) { return is_set ? a : b; }

template <class T>
INLINE T ClipOf(T value, T low, T high) { return apply<Minimum>(apply<Maximum>(value, low), high); }

template <Transcendental HOW>
INLINE double real(double a, double b) {
  switch (HOW) {
    case Exp: return exp(a);
    case Exp2: return exp2(a);
    case Expm1: return expm1(a);
    case Log: return log(a);
    case Log2: return log2(a);
    case Log10: return log10(a);
    case Log1p: return log1p(a);
    case Sin: return sin(a);
    case Cos: return cos(a);
    case Tan: return tan(a);
    case Arcsin: return asin(a);
    case Arccos: return acos(a);
    case Arctan: return atan(a);
    case Sinh: return sinh(a);
    case Cosh: return cosh(a);
    case Tanh: return tanh(a);
    case Hypot: return hypot(a, b);
    default: return atan2(a, b);
  }
}

INLINE auto evaluate(const PointwiseLaunch &job, const INDEX *at) {
  VALUES
  return RESULT;
}

// All of a thread's voxels are read before any is written, so that the waits for them overlap.
extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ PointwiseLaunch job) {
  const INDEX first = INDEX(blockIdx.x) * THREADS * EACH + threadIdx.x, voxels = job.voxels;
  INDEX at[EACH][AXES];
  decltype(evaluate(job, at[0])) results[EACH];
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    INDEX number = min(first + i * THREADS, voxels - 1);
#pragma unroll
    for (int axis = AXES - 1; axis > 0; axis--) at[i][axis] = number % INDEX(job.shape[axis]), number /= INDEX(job.shape[axis]);
    at[i][0] = number;
    results[i] = evaluate(job, at[i]);
  }
#pragma unroll
  for (int i = 0; i < EACH; i++)
    if (first + i * THREADS < voxels) store<OUTPUT>(job.output, at[i], results[i]);
}
