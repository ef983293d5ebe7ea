// What the riscv-tests benchmarks expect of their library, without the console.
#include "port.h"
#include "runtime.h"

int main(int argc, char **argv) __attribute__((weak));
void thread_entry(int hart, int harts) __attribute__((weak));

// The others compare their results with the expected ones, and have no checksum. Dhrystone does not.
extern int Int_Glob __attribute__((weak)), Arr_1_Glob[50] __attribute__((weak)), Arr_2_Glob[50][50] __attribute__((weak));

uint64_t run_program(void) {
    if (thread_entry) {
        // mm marks no region. It is measured up to its first output, and ends with exit().
        setStats(1);
        thread_entry(0, 1);
    }
    check(main(0, 0) == 0);
    return &Int_Glob ? mix(mix(Int_Glob, Arr_1_Glob[8]), Arr_2_Glob[8][7]) : 0;
}

int printf(const char *format, ...) {
    (void)format;
    setStats(0);
    return 0;
}

_Noreturn void exit(int status) {
    check(status == 0);
    finish(0);
}

char *strcpy(char *to, const char *from) {
    for (char *at = to; (*at++ = *from++);) {}
    return to;
}

int strcmp(const char *a, const char *b) {
    for (; *a && *a == *b; a++) b++;
    return (unsigned char)*a - (unsigned char)*b;
}
