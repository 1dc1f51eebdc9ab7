/* Static and global variables in their many forms. Each output is 1 if a frame starts from the initial values. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNTER(name) static int name##_count = __LINE__
#define SWAP(type, a, b) do { type kept = a; a = b; b = kept; } while (0)

extern float late[];
int tentative, tentative, x = 7, *to_x = &x;
static struct pair { int x, y; } origin = {1, 2}, pairs[2];
static float ping[3], pong[3] = {5};
static float *planes[] = {ping, pong};
static const struct { float *first; size_t length; } view = {pong, sizeof pong / sizeof *pong};
static union { float real; uint32_t bits; } both = {1.0f};
static char label[] = "abc";
static int (*operation)(int);
static float (*row)[3] = &ping;
static enum { IDLE, BUSY } mode;
static volatile int flag;
struct outer { struct inner { int x; } in; enum { NEAR = 3 } kind; union { int a; float b; }; };
static struct inner inside = {NEAR};

#pragma pack(push, 1)
typedef struct { char a; int b; } packed;
#pragma pack(pop)
typedef struct { char a; int b; } padded;
static void *(*allocate)(size_t) = malloc;

static int twice(int x) { return 2 * x; }
static int next(void) { static int n = 10; return n++; }
static int other(void) { static int n = 20; return n++; }

static void *first_of(void *a, void *b) { return a ? a : b; }

void frame(const float pixels[], int height, int width, const float *params, float out[8]) {
  typedef struct { short cells[2]; } cell;
  static cell grid[2] = {{{1, 2}}, {{3, 4}}};
  COUNTER(line);
  extern int tentative;
  int local[3];
  static const size_t length = sizeof local / sizeof *local;

  out[0] = tentative++ == 0 && (*to_x)++ == 7 && x == 8 && late[1]++ == 2 && length == 3;
  out[1] = origin.x++ == 1 && pairs[1].y++ == 0 && offsetof(struct pair, x) == 0 && inside.x++ == 3;
  SWAP(float *, planes[0], planes[1]);
  out[2] = planes[0][0]++ == 5 && pong[0] == 6 && view.first[0] == 6 && view.length == 3 && ++(*row)[2] == ping[2];
  out[3] = both.bits++ == 0x3f800000 && label[0]++ == 'a' && !operation && mode == IDLE && !flag++;
  operation = twice, mode = BUSY;
  out[4] = next() == 10 && next() == 11 && other() == 20 && operation(2) == 4;
  out[5] = grid[1].cells[0]++ == 3 && line_count++ > 30;
  {
    // These hide the globals.
    uint8_t *origin = NULL, x = 1;
    size_t (*ping)[2] = NULL;
    for (int flag = 0; flag < 2; flag++) x += flag;
    out[6] = !origin && !ping && x == 2 && flag == 1;
  }
  float *chosen = width > 0 ? first_of(NULL, pong) : NULL;
  out[6] *= chosen == pong;
  goto label;
label:
  chosen = allocate(4);
  out[7] = chosen != pong && x == 8 && sizeof(packed) == 5 && sizeof(padded) == 8;
}

float late[] = {1, 2};
