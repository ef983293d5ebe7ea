// Puts a program that has its own main() on the workloads' runtime.
#pragma once
#include <stdint.h>

// Opens the measured region (1) or closes it (0). The name is the one that riscv-tests calls.
void setStats(int enable);

// Each port defines this. It runs the program, and returns only if the program found its results right.
uint64_t run_program(void);

// Reports the measured region and exits.
_Noreturn void finish(uint64_t checksum);
