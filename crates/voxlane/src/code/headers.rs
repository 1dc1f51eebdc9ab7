//! The standard headers as the GPU has them. They hold only macros: the types and functions are in `library.cuh`.

/// Each header's name, and its macros as lines of `name value`.
pub(super) const HEADERS: [(&str, &str); 10] = [
    (
        "math.h",
        "M_E 2.7182818284590452354
        M_LOG2E 1.4426950408889634074
        M_LOG10E 0.43429448190325182765
        M_LN2 0.69314718055994530942
        M_LN10 2.30258509299404568402
        M_PI 3.14159265358979323846
        M_PI_2 1.57079632679489661923
        M_PI_4 0.78539816339744830962
        M_1_PI 0.31830988618379067154
        M_2_PI 0.63661977236758134308
        M_2_SQRTPI 1.12837916709551257390
        M_SQRT2 1.41421356237309504880
        M_SQRT1_2 0.70710678118654752440
        INFINITY __builtin_bit_cast(float, 0x7f800000)
        HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
        HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000LL)
        NAN __builtin_bit_cast(float, 0x7fc00000)",
    ),
    (
        "float.h",
        "FLT_RADIX 2
        FLT_MANT_DIG 24
        FLT_DIG 6
        FLT_MIN_EXP (-125)
        FLT_MAX_EXP 128
        FLT_EPSILON 0x1p-23f
        FLT_TRUE_MIN 0x1p-149f
        FLT_MIN 0x1p-126f
        FLT_MAX 0x1.fffffep127f
        DBL_MANT_DIG 53
        DBL_DIG 15
        DBL_MIN_EXP (-1021)
        DBL_MAX_EXP 1024
        DBL_EPSILON 0x1p-52
        DBL_TRUE_MIN 0x1p-1074
        DBL_MIN 0x1p-1022
        DBL_MAX 0x1.fffffffffffffp1023",
    ),
    (
        "limits.h",
        "CHAR_BIT 8
        SCHAR_MIN (-128)
        SCHAR_MAX 127
        UCHAR_MAX 255
        CHAR_MIN ((char)-1 < 0 ? -128 : 0)
        CHAR_MAX ((char)-1 < 0 ? 127 : 255)
        SHRT_MIN (-32768)
        SHRT_MAX 32767
        USHRT_MAX 65535
        INT_MIN (-2147483647 - 1)
        INT_MAX 2147483647
        UINT_MAX 4294967295U
        LONG_MIN (-LONG_MAX - 1)
        LONG_MAX ((long)(~0UL >> 1))
        ULONG_MAX (~0UL)
        LLONG_MIN (-9223372036854775807LL - 1)
        LLONG_MAX 9223372036854775807LL
        ULLONG_MAX 18446744073709551615ULL",
    ),
    (
        "stdint.h",
        "INT8_MIN (-128)
        INT8_MAX 127
        UINT8_MAX 255
        INT16_MIN (-32768)
        INT16_MAX 32767
        UINT16_MAX 65535
        INT32_MIN (-2147483647 - 1)
        INT32_MAX 2147483647
        UINT32_MAX 4294967295U
        INT64_MIN (-9223372036854775807LL - 1)
        INT64_MAX 9223372036854775807LL
        UINT64_MAX 18446744073709551615ULL
        SIZE_MAX 18446744073709551615ULL
        INT32_C(n) n
        UINT32_C(n) n##U
        INT64_C(n) n##LL
        UINT64_C(n) n##ULL",
    ),
    ("stddef.h", "NULL 0\noffsetof(type,member) ((size_t)&((type *)0)->member)"),
    ("stdlib.h", "NULL 0"),
    ("string.h", "NULL 0"),
    ("stdio.h", "NULL 0"),
    ("stdbool.h", "__bool_true_false_are_defined 1"),
    // A failed assertion would end all work on the GPU for the rest of the process.
    ("assert.h", "assert(condition) ((void)0)"),
];

fn name(definition: &str) -> &str {
    definition.trim_start().split([' ', '(']).next().unwrap_or_default()
}

/// The text of the header with these macros.
pub(super) fn text(macros: &str) -> String {
    macros.lines().flat_map(|line| ["#undef ", name(line), "\n#define ", line.trim_start(), "\n"]).collect()
}

/// The names of all headers' macros.
pub(super) fn macro_names<'a>() -> impl Iterator<Item = &'a str> {
    HEADERS.iter().flat_map(|header| header.1.lines()).map(name)
}
