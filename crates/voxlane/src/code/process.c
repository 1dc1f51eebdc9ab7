// The parts of the C library that belong to a process, and here to a frame.

_Noreturn void exit(int status) { voxlane_stop(VOXLANE_EXIT, (unsigned)status); }
_Noreturn void abort(void) { voxlane_stop(VOXLANE_ABORT, 0); }

// The numbers of the GNU C library: each is the sum of the 3rd and the 31st before it, without its lowest bit.
static struct { unsigned latest[31]; int next, is_seeded; } rand_state;

static unsigned step(void) {
  int i = rand_state.next;
  rand_state.next = (i + 1) % 31;
  return rand_state.latest[(i + 3) % 31] += rand_state.latest[i];
}

static void seed_with(unsigned seed) {
  long long value = seed ? (int)seed : 1;
  for (int i = 0; i < 31; i++) {
    rand_state.latest[i] = (unsigned)value;
    value = (value * 16807 % 2147483647 + 2147483647) % 2147483647;
  }
  rand_state.next = 0;
  rand_state.is_seeded = 1;
  for (int i = 0; i < 310; i++) step();
}

void srand(unsigned seed) { seed_with(seed); }

int rand(void) {
  if (!rand_state.is_seeded) seed_with(1);
  return (int)(step() >> 1);
}

void srandom(unsigned seed) { seed_with(seed); }
long random(void) { return rand(); }

// The linear congruence of POSIX.
static voxlane_word rand48_state;

static voxlane_word step48(void) { return rand48_state = (rand48_state * 0x5deece66dULL + 11) & ((1ULL << 48) - 1); }
void srand48(long seed) { rand48_state = (voxlane_word)(unsigned)seed << 16 | 0x330e; }
double drand48(void) { return step48() * 0x1p-48; }
long lrand48(void) { return (long)(step48() >> 17); }
long mrand48(void) { return (int)(step48() >> 16); }

static char *strtok_state;

static int is_among(char letter, const char *letters) {
  while (*letters && *letters != letter) letters++;
  return *letters != 0;
}

char *strtok(char *text, const char *separators) {
  char *start = text ? text : strtok_state, *end;
  while (is_among(*start, separators)) start++;
  for (end = start; *end && !is_among(*end, separators);) end++;
  strtok_state = end + (*end != 0);
  if (*end) *end = 0;
  return end > start ? start : (char *)0;
}
