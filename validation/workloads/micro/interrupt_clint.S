// Interrupts that come from the CLINT into straight code, and the loads and stores that reach its registers.
#include "micro.inc"

#define MSIP 0x2000000
#define MSIE 8
#define MIE 8

function run
    li      a0, 0
    li      a2, MSIP
    li      a3, 1
    la      t0, handler
    csrrw   t5, mtvec, t0
    csrwi   mie, MSIE
    csrsi   mstatus, MIE
    loop 300
    sw      a3, 0(a2)
    times 20, "addi a1, a1, 1"
    endloop
    csrci   mstatus, MIE
    csrw    mie, zero
    csrw    mtvec, t5
    ret

function handler
    sw      zero, 0(a2)
    // Waits until the line has fallen.
    lw      t0, 0(a2)
    add     a0, a0, t0
    addi    a0, a0, 1
    mret
