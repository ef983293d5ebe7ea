// Makes a Linux program of one round of a workload.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

__attribute__((weak)) void setup(void) {}

void halt(uint64_t code) { exit((int)code); }

int main(void) {
    setup();
    printf("%" PRIx64 "\n", run());
}
