// A secret passes through marked fields, calls and more values than there are registers. The program's caller then searches
// memory for it. It is computed, so that the file does not have it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "m5ops.h"

#define APART __attribute__((noinline))
#define EIGHT(step, n) step(n##0) step(n##1) step(n##2) step(n##3) step(n##4) step(n##5) step(n##6) step(n##7)
#define ALL(step) EIGHT(step, 0) EIGHT(step, 01) EIGHT(step, 02) EIGHT(step, 03) EIGHT(step, 04)

struct vault { uint64_t wide __rand__; uint32_t narrow __rand__; void *pointer __rand__; };
static struct vault vaults[40];
static volatile uint64_t halves[2] = {0x0123456789abcdef, 0x5266063509ff9ccc}, sink;

// It saves the registers that its caller wants kept, and those that may hold arguments.
APART static void bystander(int depth) {
    char text[32];
    uint64_t a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;
    if (depth) bystander(depth - 1);
    snprintf(text, sizeof text, "%d", depth);
    sink = a, sink = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h;
}

APART static void keep(struct vault *it, uint64_t secret) {
    bystander(0);
    it->wide = secret, it->narrow = (uint32_t)secret, it->pointer = (void *)secret;
}

APART static void fill(struct vault *it) {
    it->wide = halves[0] ^ halves[1];
    keep(it, it->wide);
}

APART static int across_calls(struct vault *it) {
    uint64_t wide = it->wide;
    uint32_t narrow = it->narrow;
    void *pointer = it->pointer;
    bystander(2), bystander(1);
    return (wide == it->wide) + (narrow == it->narrow) + (pointer == it->pointer);
}

#define LOAD_WIDE(n) uint64_t v##n = vaults[n].wide;
#define LOAD_NARROW(n) uint32_t v##n = vaults[n].narrow;
#define STORE_WIDE(n) vaults[39 - n].wide = v##n;
#define STORE_NARROW(n) vaults[39 - n].narrow = v##n;

APART static void crowded_wide(void) {
    ALL(LOAD_WIDE)
    if (sink == 1) bystander(0);
    __asm__ volatile("" ::: "memory");
    ALL(STORE_WIDE)
}

APART static void crowded_narrow(void) {
    ALL(LOAD_NARROW)
    __asm__ volatile("" ::: "memory");
    ALL(STORE_NARROW)
}

APART static struct vault by_value(struct vault it) {
    bystander(0);
    return it;
}

// Each step leaves its stack to be searched, since the next one runs above it.
APART static int deeper(int step) {
    volatile char gap[8192];
    gap[0] = 0;
    int result = (step < 4 ? deeper(step + 1) : 0) + gap[0];
    if (step == 4) for (int i = 0; i < 40; i++) fill(&vaults[i]);
    if (step == 3) result += across_calls(&vaults[0]);
    if (step == 2) crowded_wide(), bystander(0);
    if (step == 1) crowded_narrow(), bystander(0);
    if (step == 0) {
        struct vault *copy = malloc(sizeof *copy);
        *copy = by_value(vaults[39]);
        result += across_calls(copy);
    }
    return result;
}

int main(void) {
    int matches = deeper(0);
    m5_checkpoint(0, 0);
    printf("%d\n", matches);
}
