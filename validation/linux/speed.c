// Makes a Linux program of a workload.
#include <inttypes.h>
#include <stdio.h>

uint64_t run(void);

int main(void) { printf("cycles=0 instret=0 checksum=0x%" PRIx64 "\n", run()); }
