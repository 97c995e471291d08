// A counting, checking heap for programs lowered by MLIR.
// Fresh and freed memory is poisoned, and no address is ever handed out twice.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 256, LIVE = 0x11fe11fe, DEAD = 0xdeadbeef, GUARD_BYTE = 0xa5 };
typedef struct Block { struct Block *next; int64_t size, state; } Block;

_Atomic int64_t allocated, live, peak, copied, moved, bad_frees, poison;
static Block *_Atomic blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // Tasks allocate too.

static unsigned char *payload(Block *b) { return (unsigned char *)(b + 1) + GUARD; }

void *_mlir_memref_to_llvm_aligned_alloc(int64_t alignment, int64_t size) {
  unsigned char *raw = malloc(sizeof(Block) + 2 * GUARD + size + alignment);
  uintptr_t start = ((uintptr_t)raw + sizeof(Block) + GUARD + alignment - 1) / alignment * alignment;
  Block *b = (Block *)(start - GUARD) - 1;
  pthread_mutex_lock(&lock);
  *b = (Block){blocks, size, LIVE};
  blocks = b;
  memset(payload(b) - GUARD, GUARD_BYTE, size + 2 * GUARD);
  memset(payload(b), poison, size);
  allocated += size, live += size;
  if (live > peak) peak = live;
  pthread_mutex_unlock(&lock);
  return payload(b);
}

void *_mlir_memref_to_llvm_alloc(int64_t size) { return _mlir_memref_to_llvm_aligned_alloc(16, size); }

static Block *find(void *pointer) {
  Block *b = blocks;
  while (b && payload(b) != pointer) b = b->next;
  return b;
}

void _mlir_memref_to_llvm_free(void *pointer) {
  Block *b = find(pointer);
  if (!b || b->state != LIVE) { bad_frees++; return; }
  b->state = DEAD, live -= b->size;
  memset(pointer, poison, b->size);
}

int owns(void *pointer) { Block *b = find(pointer); return b && b->state == LIVE; }

// Counts blocks that were written out of bounds or after their free.
int64_t damaged(void) {
  int64_t count = 0;
  for (Block *b = blocks; b; b = b->next) {
    unsigned char *p = payload(b);
    int bad = 0;
    for (int i = 0; i < GUARD; i++) bad |= p[-1 - i] != GUARD_BYTE || p[b->size + i] != GUARD_BYTE;
    for (int64_t i = 0; b->state == DEAD && i < b->size; i++) bad |= p[i] != (unsigned char)poison;
    count += bad;
  }
  return count;
}

// Copies run front to back, so one between overlapping ranges shows as a wrong result.
void counted_memcpy(char *to, char *from, int64_t size) {
  if (to == from) return;
  copied += size, moved += size;
  for (int64_t i = 0; i < size; i++) to[i] = from[i];
}

// A program calls this for what its linalg ops move.
void _mlir_ciface_count_moved(int64_t size) { moved += size; }

typedef struct { char *base, *data; int64_t offset, sizes_then_strides[]; } Ranked;
typedef struct { int64_t rank; Ranked *ranked; } Unranked;

static void copy_axis(int64_t width, int64_t rank, int64_t axis, Ranked *src, Ranked *dst, char *from, char *to) {
  if (axis == rank) return counted_memcpy(to, from, width);
  int64_t *s = src->sizes_then_strides, *d = dst->sizes_then_strides;
  for (int64_t i = 0; i < s[axis]; i++)
    copy_axis(width, rank, axis + 1, src, dst, from + i * s[rank + axis] * width, to + i * d[rank + axis] * width);
}

void memrefCopy(int64_t width, Unranked *source, Unranked *target) {
  Ranked *src = source->ranked, *dst = target->ranked;
  copy_axis(width, source->rank, 0, src, dst, src->data + src->offset * width, dst->data + dst->offset * width);
}
