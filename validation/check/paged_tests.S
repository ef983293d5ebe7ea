// Linked last into each riscv-test of the `v` environment.

// Takes the place of that environment's machine-mode handler, which needs a stack that it does not have.
// The exit code is 64 + mcause.
    .text
    .globl __wrap_wtf
__wrap_wtf:
    csrr    a0, mcause
    slli    a0, a0, 1
    addi    a0, a0, 2 * 64 + 1
    sd      a0, tohost, t0
1:  j       1b

// The kernel's stack follows .bss, and it copies the test's pages over their originals when the test ends.
// Without this, a test that has a .bss shares a page with that stack.
    .bss
    .balign 4096
    .zero 8
