/* Finds the bright spots of a picture, and a line through them. */
#ifndef TRACKER_H
#define TRACKER_H

#include <stddef.h>
#include <stdint.h>

#define MAX_SIDE 96
#define MAX_SPOTS 64
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_PIXELS(image, y, x)               \
    for (int y = 0; y < (image)->height; y++) \
        for (int x = 0; x < (image)->width; x++)

#ifdef SINGLE_PRECISION
typedef float real;
#else
typedef double real;
#endif
typedef uint8_t grey;

typedef struct {
    int height, width;
    real **rows;
} image;

typedef struct spot {
    real y, x, mass;
    int area;
} spot;

enum result { SPOTS, LEVEL, LARGEST_Y, LARGEST_X, LARGEST_AREA, SLOPE, INLIERS, RESULTS };

extern spot spots[MAX_SPOTS];
extern int spot_count, verbose;

static inline int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

void *checked_malloc(size_t bytes);
image *image_new(int height, int width);
void image_free(image *picture);
image *smoothed(const grey *pixels, int height, int width);
real level_of(const image *picture, real fraction);
void find_spots(const image *picture, real level);
void analyse(const grey *pixels, int height, int width, real fraction, real results[RESULTS]);

#endif
