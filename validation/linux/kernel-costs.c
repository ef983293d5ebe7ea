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

static void handler(int signal) { (void)signal; }

static void *yield(void *argument) {
    while (sched_yield() == 0) {}
    return argument;
}

int main(void) {
    int ends[2], bad = pipe(ends), pid = getpid();
    char byte = 0, *pages = mmap(0, 2 * ROUNDS * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pthread_t other;
    signal(SIGUSR1, handler);
    MEASURE(0, syscall(SYS_getppid));
    MEASURE(1, bad |= write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1);
    MEASURE(2, bad |= mprotect(page, 4096, PROT_READ) || mprotect(page, 4096, PROT_READ | PROT_WRITE));
    MEASURE(3, ((volatile char *)pages)[4096 * i] = 1);
    MEASURE(5, syscall(SYS_tgkill, pid, pid, SIGUSR1));
    MEASURE(6, bad |= mprotect(pages + 4096, 4096, PROT_READ) || mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE));
    pthread_create(&other, 0, yield, 0);
    MEASURE(4, sched_yield());
    return bad;
}
