CC := aarch64-linux-gnu-gcc
OUTPUT := ../../examples/kernel-a64.elf
RAM := 0x40000000
TARGET := -mcpu=cortex-a55 -mgeneral-regs-only -mstrict-align -fno-pie -no-pie -fno-unwind-tables \
          -Wl,-z,max-page-size=4096
# The first marks the places for protect-ra.awk. A frame keeps its return address below its buffers, so an overflow
# reaches the caller's: the second makes sure that there is a caller.
KERNEL_FLAGS := -mbranch-protection=pac-ret -fno-optimize-sibling-calls
