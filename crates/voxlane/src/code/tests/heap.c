/* Random use of the heap, seeded by the first pixel. out[0] counts bytes that changed, or blocks that are not aligned. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 40 };

void frame(const float *pixels, int height, int width, const float *params, float *out) {
  unsigned char *blocks[SLOTS] = {0};
  size_t sizes[SLOTS] = {0};
  unsigned random = pixels[0];
  for (int round = 0; round < 3000; round++) {
    random = random * 1664525 + 1013904223;
    int slot = (random >> 8) % SLOTS, action = random >> 30;
    size_t size = (random >> 14) % (round % 7 ? 70 : 2000), kept = size < sizes[slot] ? size : sizes[slot];
    if (action < 2) {
      blocks[slot] = realloc(blocks[slot], size);
    } else {
      free(blocks[slot]);
      blocks[slot] = action == 2 ? malloc(size) : calloc(size, 1);
      for (size_t i = 0; action == 3 && i < size; i++) out[0] += blocks[slot][i] != 0;
      kept = 0;
    }
    out[0] += (uintptr_t)blocks[slot] % 16;
    for (size_t i = 0; i < kept; i++) out[0] += blocks[slot][i] != slot + 1;
    for (size_t i = 0; i < size; i++) blocks[slot][i] = slot + 1;
    sizes[slot] = size;
  }
  for (int slot = 0; slot < SLOTS; slot++) free(blocks[slot]);
  // All can join again, so nearly the whole heap is to be had. It is not freed.
  char *all = malloc(params[0] - 16);
  out[1] = all[(size_t)params[0] - 17] = 1;
}
