/* What riscv-tests' Dhrystone needs to be a Linux program. Its clock is a counter, so that its output does not vary. */
#include <stdio.h>

static long ticks;
#define read_csr(name) (ticks += 1000000)
#define setStats(is_on)
