/* M mode: prepares the machine, starts the kernel in S mode, and from then on only passes timer interrupts to it. */
#include "arch.h"

#define STIP (1 << 5)
#define MTIE (1 << 7)
#define MPP_SUPERVISOR (1 << 11)

/* Misaligned accesses, illegal instructions, breakpoints, system calls and page faults, then SealPK's two causes.
   Rocket cannot delegate access faults. */
#define DELEGATED (0xb15d | (1 << SEALPK_CAUSE_VIOLATION) | (1 << SEALPK_CAUSE_CAM_MISS))

    .section .text.start, "ax"
    .globl _start
_start:
    lla   t0, machine_trap
    csrw  mtvec, t0

    /* S and U mode can reach no memory until a PMP entry allows it. This one allows everything. */
    li    t0, -1
    csrw  pmpaddr0, t0
    csrwi pmpcfg0, 0x1f

    li    t0, DELEGATED
    csrw  medeleg, t0
    li    t0, STIP
    csrw  mideleg, t0

    /* The kernel can use the master key, but can neither read nor change it. Real firmware would draw it at random. */
    li    t0, 0x243f6a8885a308d3
    csrw  REGVAULT_CSR_MASTER, t0
    li    t0, 0x13198a2e03707344
    csrw  REGVAULT_CSR_MASTER + 1, t0

    lla   sp, kernel_stack
    lla   t0, arch_main
    csrw  mepc, t0
    li    t0, MPP_SUPERVISOR
    csrw  mstatus, t0
    mret

/* Nothing here stores a register in memory, where the kernel's secrets would lie unencrypted. */
    .balign 4
machine_trap:
    csrw  mscratch, t0
    csrr  t0, mcause
    bltz  t0, forward_timer
    addi  t0, t0, -CAUSE_SUPERVISOR_ECALL
    beqz  t0, set_timer

    /* Any other trap is a bug: exit with code 99. */
    li    t0, FINISHER
    li    t1, (99 << 16) | 0x3333
    sw    t1, 0(t0)
1:  j     1b

/* The timer interrupts only M mode. Mask it, and raise the supervisor's timer interrupt in its place. */
forward_timer:
    li    t0, MTIE
    csrc  mie, t0
    li    t0, STIP
    csrs  mip, t0
    csrr  t0, mscratch
    mret

/* The kernel's one call: interrupt it a0 ticks from now. Changes a0 and t0. */
set_timer:
    li    t0, CLINT_MTIME
    ld    t0, 0(t0)
    add   a0, a0, t0
    li    t0, CLINT_MTIMECMP
    sd    a0, 0(t0)
    li    t0, STIP
    csrc  mip, t0
    li    t0, MTIE
    csrs  mie, t0
    csrr  t0, mepc
    addi  t0, t0, 4
    csrw  mepc, t0
    mret
