#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracker.h"

static float kernel[] = {1, 4, 6, 4, 1};
static real buffer[MAX_SIDE][MAX_SIDE];
static unsigned long allocations;

void *checked_malloc(size_t bytes)
{
    void *memory = malloc(bytes);
    if (memory == NULL) {
        fprintf(stderr, "out of memory after %lu allocations\n", allocations);
        exit(EXIT_FAILURE);
    }
    return memory;
}

image *image_new(int height, int width)
{
    image *picture = checked_malloc(sizeof *picture);
    picture->height = height;
    picture->width = width;
    picture->rows = checked_malloc(height * sizeof(real *));
    for (int y = 0; y < height; y++)
        picture->rows[y] = calloc(width, sizeof(real));
    return picture;
}

void image_free(image *picture)
{
    for (int y = 0; y < picture->height; y++)
        free(picture->rows[y]);
    free(picture->rows);
    free(picture);
}

/* The camera's response, undone by a table that is filled at the first call. */
static real weight(grey value)
{
    static real table[256];
    static int ready = 0;
    if (!ready) {
        for (size_t i = 0; i < COUNT(table); i++)
            table[i] = i * sqrt(i / 255.0);
        ready = 1;
    }
    return table[value];
}

image *smoothed(const grey *pixels, int height, int width)
{
    const int reach = COUNT(kernel) / 2;
    image *result = image_new(height, width);
    memset(buffer, 0, sizeof buffer);
    FOR_PIXELS(result, y, x)
        for (int k = -reach; k <= reach; k++)
            buffer[y][x] += kernel[k + reach] * weight(pixels[y * width + clamp(x + k, 0, width - 1)]);
    FOR_PIXELS(result, y, x)
        for (int k = -reach; k <= reach; k++)
            result->rows[y][x] += kernel[k + reach] * buffer[clamp(y + k, 0, height - 1)][x] / 256;
    return result;
}

real level_of(const image *picture, real fraction)
{
    enum { BINS = 256 };
    static int histogram[BINS];
    int bin, below = 0;
    for (bin = 0; bin < BINS; bin++)
        histogram[bin] = 0;
    FOR_PIXELS(picture, y, x) histogram[clamp((int)picture->rows[y][x], 0, BINS - 1)]++;
    for (bin = 0; bin < BINS - 1 && below < fraction * picture->height * picture->width; bin++)
        below += histogram[bin];
    return bin;
}
