/* Usage: tracker HEIGHT WIDTH FRACTION < frames. Prints the results of each frame. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tracker.h"

#define TRIALS 40

int verbose = 0;
static long frames_done;

/* The lines that have been tried. They are never freed. */
struct node {
    real slope;
    int inliers;
    struct node *next;
};

static struct node *try_line(struct node *list)
{
    const spot *a = &spots[rand() % spot_count];
    const spot *b = &spots[(int)(rand() / (RAND_MAX + 1.0) * spot_count)];
    struct node *line;
    if (a == b)
        return list;
    line = checked_malloc(sizeof *line);
    line->slope = (b->y - a->y) / (b->x - a->x);
    line->inliers = 0;
    line->next = list;
    for (const spot *s = spots; s < spots + spot_count; s++)
        line->inliers += fabs(a->y + line->slope * (s->x - a->x) - s->y) < 6;
    return line;
}

void analyse(const grey *pixels, int height, int width, real fraction, real results[RESULTS])
{
    image *picture = smoothed(pixels, height, width);
    struct node *lines = NULL;
    results[LEVEL] = level_of(picture, fraction);
    find_spots(picture, results[LEVEL]);
    image_free(picture);
    frames_done++;
    if ((results[SPOTS] = spot_count) == 0)
        return;
    results[LARGEST_Y] = spots[0].y;
    results[LARGEST_X] = spots[0].x;
    results[LARGEST_AREA] = spots[0].area;
    srand(2024);
    for (int i = 0; i < TRIALS; i++)
        lines = try_line(lines);
    for (; lines; lines = lines->next)
        if (lines->inliers > results[INLIERS]) {
            results[INLIERS] = lines->inliers;
            results[SLOPE] = lines->slope;
        }
    if (verbose)
        printf("%d spots\n", spot_count);
}

static int read_frame(FILE *file, grey *pixels, size_t count) { return fread(pixels, 1, count, file) == count; }

int main(int argc, char **argv)
{
    static grey pixels[MAX_SIDE * MAX_SIDE];
    clock_t start = clock();
    if (argc < 4 || isatty(0))
        return EINVAL;
    int height = atoi(argv[1]), width = atoi(argv[2]);
    verbose = argc > 4;
    while (read_frame(stdin, pixels, (size_t)height * width)) {
        real results[RESULTS] = {0};
        analyse(pixels, height, width, atof(argv[3]), results);
        for (int i = 0; i < RESULTS; i++)
            printf("%.17g%c", results[i], i + 1 < RESULTS ? ' ' : '\n');
    }
    fprintf(stderr, "%ld frames in %g s\n", frames_done, (double)(clock() - start) / CLOCKS_PER_SEC);
    return 0;
}
