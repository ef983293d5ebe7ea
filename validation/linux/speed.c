// Makes a Linux program of a workload.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t run(void);

void halt(uint64_t code) { exit((int)code); }

int main(void) { printf("cycles=0 instret=0 checksum=0x%" PRIx64 "\n", run()); }
