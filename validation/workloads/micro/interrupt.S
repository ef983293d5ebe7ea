// Interrupts that the program raises in `mip`: first while they are enabled, then before it enables them.
#include "micro.inc"

#define SSIP 2
#define MIE 8

function run
    li      a0, 0
    la      t0, handler
    csrrw   t5, mtvec, t0
    csrwi   mie, SSIP
    loop 300
    csrsi   mstatus, MIE
    csrsi   mip, SSIP
    times 3, "addi a1, a1, 1"
    csrci   mstatus, MIE
    csrsi   mip, SSIP
    addi    a1, a1, 1
    csrsi   mstatus, MIE
    times 3, "addi a1, a1, 1"
    endloop
    csrci   mstatus, MIE
    csrw    mie, zero
    csrw    mtvec, t5
    ret

// The checksum says where each was taken.
function handler
    csrr    t0, mepc
    add     a0, a0, t0
    csrci   mip, SSIP
    mret
