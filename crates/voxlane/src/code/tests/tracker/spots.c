#include <stdlib.h>
#include <string.h>

#include "tracker.h"

spot spots[MAX_SPOTS];
int spot_count;

/* The pixels that are still to be visited. */
struct node {
    short y, x;
};
static struct {
    struct node *nodes;
    size_t length, capacity;
} stack;

static unsigned char buffer[MAX_SIDE * MAX_SIDE];
static unsigned char *const visited = buffer;
static const struct node neighbours[] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};

static void push(int y, int x)
{
    if (stack.length == stack.capacity) {
        stack.capacity = stack.capacity ? 2 * stack.capacity : 4;
        stack.nodes = realloc(stack.nodes, stack.capacity * sizeof *stack.nodes);
    }
    stack.nodes[stack.length++] = (struct node){y, x};
    visited[y * MAX_SIDE + x] = 1;
}

static real weight(const image *picture, int y, int x, real level) { return picture->rows[y][x] - level; }

static int by_mass(const void *a, const void *b)
{
    const spot *first = a, *second = b;
    return (first->mass < second->mass) - (first->mass > second->mass);
}

void find_spots(const image *picture, real level)
{
    memset(visited, 0, sizeof buffer);
    spot_count = 0;
    FOR_PIXELS(picture, y, x) {
        spot found = {0};
        if (visited[y * MAX_SIDE + x] || weight(picture, y, x, level) <= 0 || spot_count == MAX_SPOTS)
            continue;
        for (push(y, x); stack.length > 0; found.area++) {
            struct node at = stack.nodes[--stack.length];
            real mass = weight(picture, at.y, at.x, level);
            found.mass += mass;
            found.y += mass * at.y;
            found.x += mass * at.x;
            for (size_t i = 0; i < COUNT(neighbours); i++) {
                int row = clamp(at.y + neighbours[i].y, 0, picture->height - 1);
                int column = clamp(at.x + neighbours[i].x, 0, picture->width - 1);
                if (!visited[row * MAX_SIDE + column] && weight(picture, row, column, level) > 0)
                    push(row, column);
            }
        }
        found.y /= found.mass;
        found.x /= found.mass;
        spots[spot_count++] = found;
    }
    qsort(spots, spot_count, sizeof(spot), by_mass);
}
