// The guest of checkpoint-1-keys.bin. It is saved with a sealed domain, and with a freed key that a page still carries.
//   riscv64-linux-gnu-gcc -Os -static -nostdlib -I guest/include checkpoint-1-keys.c -o guest
// It was run from the root folder, with --memory 16MiB and --checkpoint.
#include "m5ops.h"

enum { WRITE = 64, EXIT = 93, MMAP = 222, MPROTECT = 226, SEAL = 245, KEY_MPROTECT = 288, ALLOC = 289, FREE = 290 };

static long call(long number, long a, long b, long c, long d) {
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c, a3 __asm__("a3") = d;
    register long a5 __asm__("a5") = 0, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a5), "r"(a7) : "memory");
    return a0;
}

void _start(void) {
    long pages = call(MMAP, 0, 8192, 3, 0x22), sealed = call(ALLOC, 0, 2, 0, 0), freed = call(ALLOC, 0, 0, 0, 0);
    call(KEY_MPROTECT, pages, 4096, 3, sealed), call(SEAL, sealed, 1, 1, 0);
    call(KEY_MPROTECT, pages + 4096, 4096, 3, freed), call(FREE, freed, 0, 0, 0);
    m5_checkpoint(0, 0);
    if (call(ALLOC, 0, 0, 0, 0) != freed && call(MPROTECT, pages, 4096, 0, 0) < 0) call(WRITE, 1, (long)"kept\n", 5, 0);
    *(volatile char *)pages = 1;
    call(EXIT, 0, 0, 0, 0);
}
