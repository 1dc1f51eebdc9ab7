// The C library of the user's code, whose namespace lies within this one. These names hide CUDA's C++ overloads, so
// sqrt of a float is the double function and abs takes an int, as in C. The float functions are CUDA's own.
namespace c_library {

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t, intmax_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t, uintmax_t;
typedef decltype(sizeof 0) size_t, uintptr_t;
typedef decltype((char *)0 - (char *)0) ptrdiff_t, intptr_t;
typedef long time_t, clock_t;
typedef float float_t;
typedef double double_t;

#define ONE(result, name) inline result name(double x) { return ::name(x); }
#define TWO(name, second) inline double name(double x, second y) { return ::name(x, y); }
ONE(double, acos) ONE(double, asin) ONE(double, atan) ONE(double, cos) ONE(double, sin) ONE(double, tan)
ONE(double, acosh) ONE(double, asinh) ONE(double, atanh) ONE(double, cosh) ONE(double, sinh) ONE(double, tanh)
ONE(double, exp) ONE(double, exp2) ONE(double, expm1) ONE(double, log) ONE(double, log10) ONE(double, log1p)
ONE(double, log2) ONE(double, logb) ONE(double, cbrt) ONE(double, fabs) ONE(double, sqrt) ONE(double, erf)
ONE(double, erfc) ONE(double, lgamma) ONE(double, tgamma) ONE(double, ceil) ONE(double, floor) ONE(double, nearbyint)
ONE(double, rint) ONE(double, round) ONE(double, trunc) ONE(double, j0) ONE(double, j1) ONE(double, y0) ONE(double, y1)
ONE(int, ilogb) ONE(long, lrint) ONE(long, lround) ONE(long long, llrint) ONE(long long, llround)
TWO(atan2, double) TWO(hypot, double) TWO(pow, double) TWO(fmod, double) TWO(remainder, double) TWO(copysign, double)
TWO(nextafter, double) TWO(fdim, double) TWO(fmax, double) TWO(fmin, double)
TWO(ldexp, int) TWO(scalbn, int) TWO(frexp, int *) TWO(modf, double *)
#undef ONE
#undef TWO
inline double fma(double x, double y, double z) { return ::fma(x, y, z); }
inline int isnormal(float x) { return ::isfinite(x) && ::fabsf(x) >= 0x1p-126f; }
inline int isnormal(double x) { return ::isfinite(x) && ::fabs(x) >= 0x1p-1022; }
inline int abs(int x) { return x < 0 ? -x : x; }

inline void *memmove(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    size_t at = to < from ? i : bytes - 1 - i;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

inline int memcmp(const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    if (int difference = ((const uint8_t *)a)[i] - ((const uint8_t *)b)[i]) return difference;
  return 0;
}

inline size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

inline int strcmp(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return uint8_t(*a) - uint8_t(*b);
}

// Heapsort, which needs neither recursion nor memory.
__forceinline__ void qsort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *)) {
  auto at = [=](size_t i) { return (char *)base + i * size; };
  auto swap = [=](char *a, char *b) {
    for (size_t i = 0; i < size; i++) {
      char kept = a[i];
      a[i] = b[i], b[i] = kept;
    }
  };
  for (size_t start = count / 2, end = count; end > 1;) {
    if (start > 0) start--;
    else swap(at(0), at(--end));
    for (size_t root = start, child; (child = 2 * root + 1) < end; root = child) {
      if (child + 1 < end && compare(at(child), at(child + 1)) < 0) child++;
      if (compare(at(root), at(child)) >= 0) break;
      swap(at(root), at(child));
    }
  }
}

inline void *bsearch(const void *key, const void *base, size_t count, size_t size,
                     int (*compare)(const void *, const void *)) {
  for (size_t low = 0, high = count; low < high;) {
    char *middle = (char *)base + (low + high) / 2 * size;
    int order = compare(key, middle);
    if (order == 0) return middle;
    if (order < 0) high = (low + high) / 2;
    else low = (low + high) / 2 + 1;
  }
  return 0;
}

// The only streams are stdout and stderr, and both are printf's.
struct FILE;
inline int puts(const char *text) { return printf("%s\n", text); }
inline int fputs(const char *text, FILE *) { return printf("%s", text); }
inline void perror(const char *text) { puts(text); }
inline int fflush(FILE *) { return 0; }

// CUDA's heap is a few megabytes for all threads together. Only `frame` has one of its own.
void *malloc(size_t) = delete;
void *calloc(size_t, size_t) = delete;
void *realloc(void *, size_t) = delete;
void *alloca(size_t) = delete;

// What adapt.rs puts in place of a compound literal's type, and around a value that may be a `void *`.
template <class T> using literal = T;
template <class Void> struct any_pointer {
  Void *address;
  template <class T> operator T *() const { return (T *)address; }
  operator bool() const { return address != 0; }
};
template <class T> constexpr T assigned(T value) { return value; }
inline any_pointer<void> assigned(void *address) { return {address}; }
inline any_pointer<const void> assigned(const void *address) { return {address}; }

template <class A, class B> struct same_type { static constexpr bool value = false; };
template <class A> struct same_type<A, A> { static constexpr bool value = true; };

}  // namespace c_library
