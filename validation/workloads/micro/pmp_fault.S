// Loads and stores that a locked PMP entry refuses.
#include "micro.inc"

#define LOCKED_NAPOT 0x98
#define ONE_PAGE 0x1ff

function run
    li      a0, 0
    la      t0, handler
    csrrw   t5, mtvec, t0
    la      a2, guarded
    srli    t0, a2, 2
    ori     t0, t0, ONE_PAGE
    csrw    pmpaddr0, t0
    li      t0, LOCKED_NAPOT
    csrw    pmpcfg0, t0
    loop 300
    ld      t1, 0(a2)
    addi    a1, a1, 1
    sd      t1, 8(a2)
    addi    a1, a1, 1
    endloop
    csrw    mtvec, t5
    ret

function handler
    csrr    t0, mcause
    add     a0, a0, t0
    csrr    t0, mepc
    addi    t0, t0, 4
    csrw    mepc, t0
    mret

buffer guarded, 4096
