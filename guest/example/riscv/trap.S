/* S mode: the way into the kernel and out of it, with RegVault's chain over the interrupt context.
 *
 * The context is saved in the order pc, sp, x1, x3, x4 ... x31, and closed by a check word that holds zero. The
 * first word's tweak is its address, and each later word's tweak is the plain value of the one before. So a change to
 * any word garbles all that follow it, down to the check word, whose decryption then traps.
 *
 * (With the previous ciphertext as the tweak, a change would garble only two words and never reach the check.)
 */
#include "arch.h"

#define PC_SLOT 0
#define SP_SLOT 16
#define CHECK_SLOT 256

/* Register xN has word N of the context that sp points to. */
.macro save n, tweak
    cre   CONTEXT_KEY, x\n, x\n, \tweak
    sd    x\n, 8 * \n(sp)
.endm

.macro restore n, tweak
    ld    x\n, 8 * \n(sp)
    crd   CONTEXT_KEY, x\n, x\n, \tweak
.endm

    .text
    .balign 4
    .globl trap_entry
trap_entry:
    csrw  sscratch, sp
    csrr  sp, scause
    addi  sp, sp, -CAUSE_USER_ECALL
    bnez  sp, save_context

    /* A system call saves nothing. The kernel takes no interrupts, so the task's pc and sp can wait in their CSRs. */
    lla   sp, kernel_stack
    call  on_syscall
    csrr  t0, sepc
    addi  t0, t0, 4
    csrw  sepc, t0
    csrr  sp, sscratch
    sret

/* No register is free, so each is encrypted in place. That means going backwards: its plain value is needed first, as
   the next one's tweak. */
save_context:
    ld    sp, running_context
    save  31, x30
    crd   CONTEXT_KEY, x31, x31, x30
    cre   CONTEXT_KEY, x31, zero, x31, 0, 0
    sd    x31, CHECK_SLOT(sp)
    save 30, x29;  save 29, x28;  save 28, x27;  save 27, x26;  save 26, x25;  save 25, x24;  save 24, x23
    save 23, x22;  save 22, x21;  save 21, x20;  save 20, x19;  save 19, x18;  save 18, x17;  save 17, x16
    save 16, x15;  save 15, x14;  save 14, x13;  save 13, x12;  save 12, x11;  save 11, x10;  save 10, x9
    save 9, x8;    save 8, x7;    save 7, x6;    save 6, x5;    save 5, x4;    save 4, x3;    save 3, x1
    csrr  t0, sscratch
    csrr  t1, sepc
    save  1, t0
    cre   CONTEXT_KEY, t0, t0, t1
    sd    t0, SP_SLOT(sp)
    cre   CONTEXT_KEY, t1, t1, sp
    sd    t1, PC_SLOT(sp)

    lla   sp, kernel_stack
    tail  arch_trap

/* void restore_context(void): goes on with the task of running_context. */
    .globl restore_context
restore_context:
    ld    sp, running_context
    ld    t1, PC_SLOT(sp)
    crd   CONTEXT_KEY, t1, t1, sp
    ld    t0, SP_SLOT(sp)
    crd   CONTEXT_KEY, t0, t0, t1
    csrw  sepc, t1
    csrw  sscratch, t0
    restore 1, t0
    restore 3, x1;    restore 4, x3;    restore 5, x4;    restore 6, x5;    restore 7, x6;    restore 8, x7
    restore 9, x8;    restore 10, x9;   restore 11, x10;  restore 12, x11;  restore 13, x12;  restore 14, x13
    restore 15, x14;  restore 16, x15;  restore 17, x16;  restore 18, x17;  restore 19, x18;  restore 20, x19
    restore 21, x20;  restore 22, x21;  restore 23, x22;  restore 24, x23;  restore 25, x24;  restore 26, x25
    restore 27, x26;  restore 28, x27;  restore 29, x28;  restore 30, x29;  restore 31, x30

    /* With a range of one byte, the hardware traps unless the other seven decrypt to zero. */
    ld    sp, CHECK_SLOT(sp)
    crd   CONTEXT_KEY, sp, sp, x31, 0, 0
    csrr  sp, sscratch
    sret

/* void enter_user(void (*entry)(void), void *stack): starts a task. */
    .globl enter_user
enter_user:
    csrw  sepc, a0
    mv    sp, a1
    sret

/* One stack serves every trap, since the kernel always runs to the end. The overflow attack spills over its top. */
    .bss
    .balign 16
    .space 4096
    .globl kernel_stack
kernel_stack:
    .space 256
