/* gem5's pseudo-instructions, for RV64 and AArch64, in any mode. They mark regions of interest and checkpoints.
 * They are illegal on hardware and on QEMU: define NO_M5OPS to compile them to nothing. Delays and periods are ignored. */
#ifndef M5OPS_H
#define M5OPS_H

#if defined(NO_M5OPS)
#define M5OP(number, first, second) ((void)(first), (void)(second))
#else
#if defined(__aarch64__)
#define M5OP_FIRST "x0"
#define M5OP_SECOND "x1"
#define M5OP_WORD(number) ".inst 0xff000110 | (" #number " << 16)"
#else
#define M5OP_FIRST "a0"
#define M5OP_SECOND "a1"
#define M5OP_WORD(number) ".insn r 0x7b, 0, " #number ", x0, x0, x0"
#endif

#define M5OP(number, first, second)                                                \
    do {                                                                           \
        unsigned long m5_a_ = (first), m5_b_ = (second);                           \
        register unsigned long m5_first_ __asm__(M5OP_FIRST) = m5_a_;              \
        register unsigned long m5_second_ __asm__(M5OP_SECOND) = m5_b_;            \
        __asm__ volatile(M5OP_WORD(number) ::"r"(m5_first_), "r"(m5_second_) : "memory"); \
    } while (0)
#endif

/* End the run with 0, or with a code. */
#define m5_exit(delay) M5OP(0x21, delay, 0)
#define m5_fail(delay, code) M5OP(0x22, delay, code)

/* A dump reports on the time since the last reset. */
#define m5_reset_stats(delay, period) M5OP(0x40, delay, period)
#define m5_dump_stats(delay, period) M5OP(0x41, delay, period)
#define m5_dump_reset_stats(delay, period) M5OP(0x42, delay, period)

/* Saves to the file that --checkpoint names, and goes on. */
#define m5_checkpoint(delay, period) M5OP(0x43, delay, period)

/* Ends --fast-forward, without starting a region. */
#define m5_switch_cpu() M5OP(0x52, 0, 0)

/* A region with a number. Those with other numbers or threads may nest and overlap. */
#define m5_work_begin(work, thread) M5OP(0x5a, work, thread)
#define m5_work_end(work, thread) M5OP(0x5b, work, thread)

#endif
