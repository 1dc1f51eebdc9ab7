// A serial chain of three functions, each of which needs the result of the one before.
#include <math.h>

static float mean(const float *pixels, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += pixels[i];
  return sum / count;
}

static float spread(const float *pixels, int count, float mean) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += (pixels[i] - mean) * (pixels[i] - mean);
  return sqrtf(sum / count);
}

static void centroid(const float *pixels, int height, int width, float level, float *out) {
  float mass = 0, sum_y = 0, sum_x = 0;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float excess = pixels[y * width + x] - level, weight = excess > 0 ? excess : 0;
      mass += weight, sum_y += weight * y, sum_x += weight * x;
    }
  out[0] = sum_y / mass;
  out[1] = sum_x / mass;
}

void frame(const float *pixels, int height, int width, const float *params, float *out) {
  float middle = mean(pixels, height * width);
  centroid(pixels, height, width, middle + params[0] * spread(pixels, height * width, middle), out);
}
