// A loop for each constant of `kernel.*`, as a numbered region. `xtask/src/linux/costs.rs` says what each contains.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "m5ops.h"

// The first tenth warms the caches.
#define MEASURE(region, ...)                                \
    do {                                                    \
        for (int i = 0; i < ROUNDS + ROUNDS / 10; i++) {    \
            if (i == ROUNDS / 10) m5_work_begin(region, 0); \
            __VA_ARGS__;                                    \
        }                                                   \
        m5_work_end(region, 0);                             \
    } while (0)

#define PLACES 16
#define PAGE(number) (places + (i % PLACES * 8 + number) * 4096)

static int use(char *start, int pages) {
    int bad = mprotect(start, pages * 4096, PROT_READ | PROT_WRITE);
    while (pages--) ((volatile char *)start)[pages * 4096] = 1;
    return bad;
}

static int flip(char *page) { return mprotect(page, 4096, PROT_READ) || mprotect(page, 4096, PROT_READ | PROT_WRITE); }

static void handler(int signal) { (void)signal; }

static void *yield(void *argument) {
    while (sched_yield() == 0) {}
    return argument;
}

int main(void) {
    int ends[2], bad = pipe(ends), pid = getpid();
    char byte = 0, *pages = mmap(0, 2 * ROUNDS * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // The cost depends on the place in the kernel's tree of areas, so each round takes the next of several. Every place has a page
    // between two guards, with which it never joins, and then three pages that are one area.
    char *places = mmap(0, PLACES * 8 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < PLACES; i++) bad |= use(PAGE(1), 1) || use(PAGE(3), 3);
    pthread_t other;
    signal(SIGUSR1, handler);
    MEASURE(0, syscall(SYS_getppid));
    MEASURE(1, bad |= write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1);
    MEASURE(2, bad |= flip(PAGE(1)));
    MEASURE(3, ((volatile char *)pages)[4096 * i] = 1);
    MEASURE(5, syscall(SYS_tgkill, pid, pid, SIGUSR1));
    MEASURE(6, bad |= flip(PAGE(4)));
    pthread_create(&other, 0, yield, 0);
    MEASURE(4, sched_yield());
    return bad;
}
