// Dijkstra's shortest paths in U mode, over about 200 pages of 4 KiB: far more than the TLB holds.
#include "vm.h"

enum { NODES = 1 << 14, DEGREE = 4 };
static struct edge { uint32_t to, length; } edges[NODES][DEGREE];
static uint32_t distances[NODES];
static uint64_t heap[NODES * DEGREE + 2]; // distance << 32 | node, from index 1
static size_t heap_size;

static void push(uint64_t item) {
    size_t at = ++heap_size;
    for (; at > 1 && heap[at / 2] > item; at /= 2) heap[at] = heap[at / 2];
    heap[at] = item;
}

static uint64_t pop(void) {
    uint64_t least = heap[1], item = heap[heap_size--];
    size_t at = 1;
    for (size_t child; (child = 2 * at) <= heap_size; at = child) {
        child += child < heap_size && heap[child + 1] < heap[child];
        if (item <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
    return least;
}

static uint64_t search(uint32_t start) {
    uint64_t sum = 0;
    memset(distances, 0xff, sizeof distances);
    distances[start] = 0;
    for (push(start); heap_size;) {
        uint64_t item = pop();
        uint32_t node = item, distance = item >> 32;
        if (distance > distances[node]) continue;
        sum = mix(sum, item);
        for (struct edge *edge = edges[node]; edge < edges[node] + DEGREE; edge++) {
            if (distance + edge->length >= distances[edge->to]) continue;
            distances[edge->to] = distance + edge->length;
            push((uint64_t)distances[edge->to] << 32 | edge->to);
        }
    }
    return sum;
}

void kernel_trap(uint64_t x[32], uint64_t cause, uint64_t address) {
    (void)address;
    check(cause == CAUSE_SYSCALL);
    x[0] += 4;
    x[A0] = mix(x[A0], x[A1]);
}

static uint64_t user_main(void) {
    uint64_t sum = 0;
    for (int round = 0; round < ROUNDS; round++) sum = syscall(0, sum, search(random32() % NODES));
    return sum;
}

void setup(void) {
    // Most edges are local, as on a road map.
    for (uint32_t node = 0; node < NODES; node++)
        for (int i = 0; i < DEGREE; i++)
            edges[node][i] = (struct edge){(node + random32() % (i ? 256 : NODES)) % NODES, 1 + random32() % 1000};
    vm_init();
}

uint64_t run(void) { return run_user(user_main); }
