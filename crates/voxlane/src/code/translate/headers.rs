//! The standard headers as the GPU has them. They hold only macros: the types and functions are in `library.cuh`.

use super::tokens::among;

/// Each header's name, and its macros as lines of `name value`.
const HEADERS: [(&str, &str); 10] = [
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
        LONG_MAX __LONG_MAX__
        ULONG_MAX (2UL * LONG_MAX + 1)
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
    ("stdlib.h", "NULL 0\nEXIT_SUCCESS 0\nEXIT_FAILURE 1"),
    ("string.h", "NULL 0"),
    (
        "stdio.h",
        "NULL 0
        EOF (-1)
        stdout ((FILE *)0)
        stderr ((FILE *)0)
        fprintf(stream,...) printf(__VA_ARGS__)",
    ),
    ("stdbool.h", "bool _Bool\ntrue 1\nfalse 0\n__bool_true_false_are_defined 1"),
    // A failed assertion would end all work on the GPU for the rest of the process.
    ("assert.h", "assert(...) ((void)0)\nstatic_assert _Static_assert"),
];

/// The other headers that C has. They are empty here, so that parts of a program which never run may include them.
const EMPTY: &str = "complex.h ctype.h errno.h fenv.h iso646.h locale.h setjmp.h signal.h stdalign.h stdarg.h \
    stdatomic.h stdnoreturn.h tgmath.h threads.h time.h uchar.h wchar.h wctype.h";

/// The macros of a standard header, as lines of `name value`.
pub(super) fn macros(name: &str) -> Option<&'static str> {
    let name = match name {
        "inttypes.h" => "stdint.h",
        "malloc.h" => "stdlib.h",
        "memory.h" => "string.h",
        _ => name,
    };
    HEADERS.iter().find(|header| header.0 == name).map(|header| header.1).or(among(name, EMPTY).then_some(""))
}

/// The macros that need no header, in the same form.
pub(super) fn predefined() -> String {
    format!(
        "__STDC__ 1
        __STDC_VERSION__ 201112L
        __CUDACC__ 1
        __CUDACC_RTC__ 1
        __CUDA_ARCH__ 500
        __ORDER_LITTLE_ENDIAN__ 1234
        __ORDER_BIG_ENDIAN__ 4321
        __BYTE_ORDER__ 1234
        __SIZEOF_POINTER__ 8
        __LONG_MAX__ {}L",
        std::ffi::c_long::MAX
    )
}
