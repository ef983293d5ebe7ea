#include "port.h"
#include "runtime.h"

_Noreturn void report(uint64_t cycles, uint64_t instret, uint64_t checksum);

static uint64_t cycles, instret;
static int measuring;

void setStats(int enable) {
    if (enable == measuring) return;
    measuring = enable;
    uint64_t now, retired;
    __asm__ volatile("csrr %0, mcycle; csrr %1, minstret" : "=r"(now), "=r"(retired) : : "memory");
    cycles = now - cycles;
    instret = retired - instret;
}

_Noreturn void finish(uint64_t checksum) {
    check(cycles && !measuring);
    report(cycles, instret, checksum);
}

// The program marks its own region, so it runs in place of the runtime's.
void setup(void) { finish(run_program()); }
uint64_t run(void) { halt(1); }
