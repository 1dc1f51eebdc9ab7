// malloc and its kin on a frame's own heap. This is linked to the user's sources like one of them, so its variables
// start anew with each frame, and that empties the heap.
//
// Blocks lie end to end, and the heap's unused rest follows them. A block that is freed joins its free neighbours, and
// then either that rest or the list for its power of two. A small one first waits for the next request of its size.

typedef struct block {
  // Bytes with this header, and those of the block before. Both are multiples of 16, so the first has room for flags.
  voxlane_word size, before;
  // These are the start of the user's bytes while the block is in use.
  struct block *next, *previous;
} block;

typedef struct { unsigned char bytes[16]; } __attribute__((aligned(16))) chunk;

enum { HEADER = 16, SMALLEST = 32, IN_USE = 1, WAITS = 2, SMALL = 1024, LISTS = 48, TRIES = 8 };

// The bytes of all blocks, and of the last one.
static voxlane_word used, last;
static block *lists[LISTS];
// A bit for each list that is not empty.
static voxlane_word filled;
// The small blocks that wait, by their size. Their neighbours take them to be in use.
static block *waiting[SMALL / 16];

static block *at(void *from, long long offset) { return (block *)((char *)from + offset); }
static voxlane_word offset_of(void *pointer) { return (voxlane_word)pointer - (voxlane_word)voxlane_heap(); }

static void set_size(block *b, voxlane_word size, int flag) {
  b->size = size | flag;
  if (offset_of(b) + size == used) last = size;
  else at(b, size)->before = size;
}

static void list(block *b, voxlane_word size) {
  int power = voxlane_log2(size);
  set_size(b, size, 0);
  b->previous = 0;
  b->next = lists[power];
  if (b->next) b->next->previous = b;
  lists[power] = b;
  filled |= 1ULL << power;
}

static void unlist(block *b) {
  int power = voxlane_log2(b->size);
  if (b->next) b->next->previous = b->previous;
  if (b->previous) b->previous->next = b->next;
  else if (!(lists[power] = b->next)) filled &= ~(1ULL << power);
}

// A free block of at least this size, or none.
static block *find(voxlane_word size) {
  int power = voxlane_log2(size);
  block *b = lists[power];
  for (int i = 0; b && i < TRIES; i++, b = b->next)
    if (b->size >= size) return b;
  voxlane_word larger = filled >> power >> 1;
  return larger ? lists[power + 1 + voxlane_log2(larger & (0 - larger))] : (block *)0;
}

// The size of the block for so many bytes.
static inline voxlane_word rounded(voxlane_word bytes) {
  if (bytes > voxlane_heap_bytes()) voxlane_stop(VOXLANE_OUT_OF_HEAP, bytes >> 50 ? 1ULL << 50 : bytes);
  return bytes < SMALLEST - HEADER ? SMALLEST : (bytes + HEADER + 15) / 16 * 16;
}

// The block of a pointer into the heap. Stops unless that is in use.
static inline block *checked(void *pointer) {
  voxlane_word offset = offset_of(pointer);
  block *b = at(pointer, -HEADER);
  if (offset % 16 || offset < HEADER || offset >= used || b->size % 16 != IN_USE || b->size - IN_USE > used - offset + HEADER)
    voxlane_stop(VOXLANE_BAD_FREE, 0);
  return b;
}

static void release(block *b) {
  voxlane_word size = b->size -= IN_USE;
  if (offset_of(b) + size < used && !(at(b, size)->size & IN_USE)) {
    unlist(at(b, size));
    size += at(b, size)->size;
  }
  if (b->before && !(at(b, 0 - b->before)->size & IN_USE)) {
    b = at(b, 0 - b->before);
    unlist(b);
    size += b->size;
  }
  if (offset_of(b) + size < used) list(b, size);
  else used -= size, last = b->before;
}

static int has_room(voxlane_word bytes) { return used + bytes <= voxlane_heap_bytes(); }

static block *carve(voxlane_word size) {
  block *b = find(size);
  if (!b && !has_room(size)) {
    for (int i = 0; i < SMALL / 16; i++)
      while ((b = waiting[i])) {
        waiting[i] = b->next;
        b->size -= WAITS;
        release(b);
      }
    b = find(size);
  }
  if (b) {
    unlist(b);
    if (b->size - size >= SMALLEST) list(at(b, size), b->size - size);
    else size = b->size;
  } else {
    if (!has_room(size)) voxlane_stop(VOXLANE_OUT_OF_HEAP, used + size);
    b = at(voxlane_heap(), used);
    b->before = last;
    used += size;
  }
  set_size(b, size, IN_USE);
  return b;
}

static inline void *allocate(voxlane_word bytes) {
  voxlane_word size = rounded(bytes);
  block *b = size < SMALL ? waiting[size / 16] : (block *)0;
  if (!b) return at(carve(size), HEADER);
  waiting[size / 16] = b->next;
  b->size -= WAITS;
  return at(b, HEADER);
}

static inline void give_back(block *b) {
  if (b->size < SMALL) {
    b->next = waiting[b->size / 16];
    waiting[b->size / 16] = b;
    b->size += WAITS;
  } else {
    release(b);
  }
}

void *malloc(size_t bytes) { return allocate(bytes); }

void *calloc(size_t count, size_t size) {
  voxlane_word bytes = size && count > ~0ULL / size ? ~0ULL : count * size;
  chunk *chunks = (chunk *)allocate(bytes), zero = {{0}};
  for (voxlane_word i = 0; i < (bytes + 15) / 16; i++) chunks[i] = zero;
  return chunks;
}

// A pointer from outside the heap is the system's, as that of strdup is.
void free(void *pointer) {
  if (offset_of(pointer) < voxlane_heap_bytes()) give_back(checked(pointer));
  else if (pointer) VOXLANE_SYSTEM_FREE(pointer);
}

void *realloc(void *pointer, size_t bytes) {
  if (!pointer) return allocate(bytes);
  if (offset_of(pointer) >= voxlane_heap_bytes()) return VOXLANE_SYSTEM_REALLOC(pointer, bytes);
  block *b = checked(pointer);
  voxlane_word size = rounded(bytes), had = b->size - IN_USE;
  if (!bytes) {
    release(b);
    return (void *)0;
  }
  if (size > had && (offset_of(b) + had < used || !has_room(size - had))) {
    // With room to spare, a block that grows a little at a time is copied only now and then.
    chunk *chunks = (chunk *)allocate(bytes < had + had / 8 ? had + had / 8 : bytes);
    for (voxlane_word i = 0; i < (had - HEADER) / 16; i++) chunks[i] = ((chunk *)pointer)[i];
    release(b);
    return chunks;
  }
  if (size > had) {
    used += size - had;
    set_size(b, size, IN_USE);
  } else if (size <= had / 2) {
    set_size(at(b, size), had - size, IN_USE);
    set_size(b, size, IN_USE);
    release(at(b, size));
  }
  return pointer;
}

// It covers what was in use at the first call, so that later leaks do not change it.
voxlane_word voxlane_heap_digest(void) {
  static voxlane_word extent;
  if (!extent) extent = used;
  return voxlane_hash(0, voxlane_heap(), extent);
}
