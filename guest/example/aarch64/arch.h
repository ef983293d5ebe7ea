/* AArch64: the part of the port that the shared code needs inline. */
#ifndef ARCH_H
#define ARCH_H

#include "keys.h"

/* About 50,000 cycles. */
#define SLICE_MICROSECONDS 25

/* A saved context: the pc, sp and PSTATE, then x0 to x30, then the check word. */
#define CONTEXT_WORDS 35

/* Classes of exception, as in ESR_EL1. */
#define CLASS_UNDEFINED 0x00
#define CLASS_SVC 0x15
#define CLASS_KERNEL_FETCH 0x21
#define CLASS_PC_ALIGNMENT 0x22

#ifndef __ASSEMBLER__

struct context {
    _Alignas(16) word chain[CONTEXT_WORDS];
};

/* A system call is like a function call: the kernel keeps only the registers that a function would. */
static inline word syscall(word number, word first, word second) {
    register word x0 __asm__("x0") = number, x1 __asm__("x1") = first, x2 __asm__("x2") = second;
    __asm__ volatile("svc #0"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                       "x18", "x30", "memory");
    return x0;
}

#endif
#endif
