/* RISC-V: the part of the port that the shared code needs inline. */
#ifndef ARCH_H
#define ARCH_H

#include "keys.h"
#include "sealpk.h"

/* The protection key of the log's pages. All other pages have key 0. */
#define LOG_PKEY 1

/* About 50,000 cycles. */
#define SLICE_MICROSECONDS 500

/* A saved context: the pc, then x1 to x31, then the check word. */
#define CONTEXT_WORDS 33

#define CAUSE_FETCH_PAGE_FAULT 12
#define CAUSE_STORE_PAGE_FAULT 15
#define CAUSE_ILLEGAL_INSTRUCTION 2
#define CAUSE_USER_ECALL 8
#define CAUSE_SUPERVISOR_ECALL 9

/* The devices of QEMU's virt board. */
#define FINISHER 0x100000
#define CLINT_MTIMECMP 0x2004000
#define CLINT_MTIME 0x200bff8
#define UART 0x10000000

#ifndef __ASSEMBLER__

struct context {
    word chain[CONTEXT_WORDS]; /* first, where trap.S expects it */
    word pkr_row;              /* each task has its own rights to the log */
};

/* A system call is like a function call: the kernel keeps only the registers that a function would. */
static inline word syscall(word number, word first, word second) {
    register word a0 __asm__("a0") = number, a1 __asm__("a1") = first, a2 __asm__("a2") = second;
    __asm__ volatile("ecall"
                     : "+r"(a0), "+r"(a1), "+r"(a2)
                     :
                     : "ra", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "memory");
    return a0;
}

#endif
#endif
