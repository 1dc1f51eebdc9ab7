/* Plain C that is not valid C++, or means something else there, with names that our kernels use too. */
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 5
#define THREADS 3
#define HEIGHT (-1)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define job "static int in_a_string; {"

#if 0
static int left_out;
#endif

typedef struct { float re, im; } float2;
typedef unsigned char u32;
struct span { int from, to; };
enum side { LEFT, RIGHT };
typedef enum answer { NO, YES } answer;
static const float kernel[N] = {1, 4, 6, 4, 1};
static const char *const names[] = {"left", "right"};
const struct span whole = {.from = 0, .to = N};

float max(float a, float b);
inline int step(int this) { return this + 1; }

static int ascending(const void *a, const void *b) {
  const float *p = a, *q = b;
  return (*p > *q) - (*p < *q);
}

static float smooth(const float *restrict row, int width, int x) {
  register float new = 0;
  for (int k = whole.from; k < whole.to; k = step(k)) new += kernel[k] * row[min(x + k, width - 1)];
  return new;
}

static int length(struct span class) { return class.to - class.from; }

void frame(const float *restrict pixels, int height, int width, const float *params, float *out) {
  float peak = -INFINITY, first[N];
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      peak = max(peak, smooth(pixels + y * width, width, x));
      out[1] += pixels[y * width + x] * (y * width + x + 1);
    }
  out[0] = peak * params[0];

  for (int i = 0; i < N; i++) first[i] = pixels[i % (height * width)];
  qsort(first, N, sizeof *first, ascending);
  memmove(first, first + 1, 2 * sizeof(float));
  out[2] = first[1];

  // Each of these is 1 in C.
  float two = params[0], near_one = params[1], narrowed[] = {two * 0.5, width};
  enum side side = width > 0;
  answer yes = true;
  bool sure = yes++;
  assert(sure);
  if (width < 0) goto end;
  int late = 1;
  out[3] = late && sizeof(sqrt(two)) == 8 && sqrt(two) != sqrtf(two) && abs(-1.25f * two) == 2 && pow(two, 3) == 8;
  out[4] = isnan(NAN * two) && isinf(HUGE_VAL) && M_PI > 3.14159265 && FLT_MAX > 3e38 && INT_MAX == INT32_MAX;
  out[5] = length((struct span){2, 3}) == narrowed[0] && strlen(names[side]) == 5 && offsetof(float2, im) == 4;
  // A fused multiply and add would leave 2^-24.
  out[6] = near_one * near_one - params[2] == 0 && (uint8_t)(254 + THREADS) == 1 && names[0] != NULL;
end:;
}

float max(float a, float b) { return a > b ? a : b; }
