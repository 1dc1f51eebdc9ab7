// The input's element type and its order-preserving keys. Mirrors array/key.rs.
#pragma once
#include "config.h"
#include "stats.h"

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define INLINE __device__ __forceinline__

// Element is how the input is stored. Key fills at least a register. Real is the type of a floating-point result.
#if ELEMENT_BYTES == 1
using Element = u8;
#elif ELEMENT_BYTES == 2
using Element = u16;
#elif ELEMENT_BYTES == 4
using Element = u32;
#else
using Element = u64;
#endif

#if IS_FLOAT && ELEMENT_BYTES == 2
#define KEY_BITS 32
using Widened = u32;
#else
#define KEY_BITS (8 * ELEMENT_BYTES)
using Widened = Element;
#endif

#if KEY_BITS == 64
using Key = u64;
#else
using Key = u32;
#endif

#if KEY_BITS <= 16 || (IS_FLOAT && KEY_BITS == 32)
using Real = float;
#else
using Real = double;
#endif

constexpr Key SIGN = Key(1) << (KEY_BITS - 1);
constexpr Key KEY_MAX = SIGN - 1 + SIGN;
// For an integer, its key minus its value.
constexpr Key BIAS = IS_FLOAT || IS_SIGNED ? SIGN : 0;

INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }

// The bits of an element in the type that jobs compute with.
INLINE Key widen(Key element) {
#if IS_BOOL
  return element != 0;
#elif IS_FLOAT && ELEMENT_BYTES == 2
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(u16(element)));
  return __float_as_uint(wide);
#else
  return element;
#endif
}

INLINE Key key_of(Key bits) { return bits ^ (IS_FLOAT && bits >= SIGN ? KEY_MAX : BIAS); }
INLINE Key bits_of(Key key) { return key ^ (IS_FLOAT && key < SIGN ? KEY_MAX : BIAS); }

INLINE double float_from(Key bits) {
  return KEY_BITS == 64 ? __longlong_as_double(bits) : double(__uint_as_float(u32(bits)));
}

INLINE bool is_nan(Key bits) {
  if (!IS_FLOAT) return false;
  if (KEY_BITS == 64) return (bits & ~SIGN) > 0x7ff0000000000000;
  return __uint_as_float(u32(bits)) != __uint_as_float(u32(bits));
}

// The value of a key, rounded if it is an integer of more than 53 bits.
INLINE double value_of(Key key) {
  if (IS_FLOAT) return float_from(bits_of(key));
  if (!IS_SIGNED) return double(key);
  return KEY_BITS == 64 ? double(i64(key - BIAS)) : double(int(key - BIAS));
}
