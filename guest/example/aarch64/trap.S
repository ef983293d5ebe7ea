/* EL1: reset, and the way into the kernel and out of it, with RegVault's chain over the interrupt context.
 *
 * The context is saved in the order pc, sp, PSTATE, x0 ... x30, and closed by a check word that holds zero. The first
 * word's tweak is its address, and each later word's tweak is the plain value of the one before. So a change to any
 * word garbles all that follow it, down to the check word, whose decryption then traps.
 *
 * While a task runs, the kernel's sp points to that task's context.
 */
#include "arch.h"

#define PC_SLOT 0 /* and then sp */
#define PSTATE_SLOT 16
#define CHECK_SLOT 272

.macro save n, tweak
    cre   CONTEXT_KEY, x\n, \tweak
    str   x\n, [sp, 24 + 8 * \n]
.endm

.macro restore n, tweak
    ldr   x\n, [sp, 24 + 8 * \n]
    crd   CONTEXT_KEY, x\n, \tweak
.endm

.macro use_kernel_stack
    adr   x9, kernel_stack
    mov   sp, x9
.endm

.macro use_context
    ldr   x9, running_context
    mov   sp, x9
.endm

    .section .text.start, "ax"
    .globl _start
_start:
    use_kernel_stack
    b     arch_main

    .balign 2048
    .globl vectors
vectors:
    .rept 8                         /* from the kernel, which takes no interrupts */
    b     fault
    .balign 128
    .endr
    b     from_task
    .balign 128
    b     save_context

/* A system call saves nothing: the task's pc, sp and PSTATE can wait in their system registers. */
from_task:
    mrs   x9, esr_el1
    lsr   x9, x9, 26
    cmp   x9, CLASS_SVC
    b.ne  fault
    use_kernel_stack
    bl    on_syscall
    use_context
    eret

fault:
    use_kernel_stack
    b     arch_fault

/* No register is free, so each is encrypted in place. That means going backwards: its plain value is needed first, as
   the next one's tweak. */
save_context:
    save  30, x29
    crd   CONTEXT_KEY, x30, x29
    save  29, x28
    mov   x29, 0
    cre   CONTEXT_KEY, x29, x30, 0, 0
    str   x29, [sp, CHECK_SLOT]
    save 28, x27;  save 27, x26;  save 26, x25;  save 25, x24;  save 24, x23;  save 23, x22;  save 22, x21
    save 21, x20;  save 20, x19;  save 19, x18;  save 18, x17;  save 17, x16;  save 16, x15;  save 15, x14
    save 14, x13;  save 13, x12;  save 12, x11;  save 11, x10;  save 10, x9;  save 9, x8;  save 8, x7
    save 7, x6;  save 6, x5;  save 5, x4;  save 4, x3;  save 3, x2;  save 2, x1;  save 1, x0
    mrs   x1, spsr_el1
    mrs   x2, sp_el0
    mrs   x3, elr_el1
    save  0, x1
    cre   CONTEXT_KEY, x1, x2
    str   x1, [sp, PSTATE_SLOT]
    cre   CONTEXT_KEY, x2, x3
    cre   CONTEXT_KEY, x3, sp
    stp   x3, x2, [sp, PC_SLOT]

    use_kernel_stack
    b     on_timer

/* void restore_context(void): goes on with the task of running_context. */
    .globl restore_context
restore_context:
    use_context
    ldp   x3, x2, [sp, PC_SLOT]
    ldr   x1, [sp, PSTATE_SLOT]
    crd   CONTEXT_KEY, x3, sp
    crd   CONTEXT_KEY, x2, x3
    crd   CONTEXT_KEY, x1, x2
    msr   elr_el1, x3
    msr   sp_el0, x2
    msr   spsr_el1, x1
    restore 0, x1
    restore 1, x0;  restore 2, x1;  restore 3, x2;  restore 4, x3;  restore 5, x4;  restore 6, x5
    restore 7, x6;  restore 8, x7;  restore 9, x8;  restore 10, x9;  restore 11, x10;  restore 12, x11
    restore 13, x12;  restore 14, x13;  restore 15, x14;  restore 16, x15;  restore 17, x16;  restore 18, x17
    restore 19, x18;  restore 20, x19;  restore 21, x20;  restore 22, x21;  restore 23, x22;  restore 24, x23
    restore 25, x24;  restore 26, x25;  restore 27, x26;  restore 28, x27;  restore 29, x28;  restore 30, x29

    /* With a range of one byte, the hardware traps unless the other seven decrypt to zero. */
    msr   tpidr_el1, x0
    ldr   x0, [sp, CHECK_SLOT]
    crd   CONTEXT_KEY, x0, x30, 0, 0
    mrs   x0, tpidr_el1
    eret

/* void enter_user(void (*entry)(void), void *stack): starts a task. */
    .globl enter_user
enter_user:
    msr   elr_el1, x0
    msr   sp_el0, x1
    msr   spsr_el1, xzr
    use_context
    eret

/* One stack serves every exception, since the kernel always runs to the end. The overflow attack spills over its top. */
    .bss
    .balign 16
    .space 4096
kernel_stack:
    .space 256
