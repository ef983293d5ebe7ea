// `wfi` with an interrupt already pending, so that the core never sleeps.
#include "micro.inc"

#define SSIP 2

function run
    li      a0, 0
    csrwi   mie, SSIP
    csrsi   mip, SSIP
    loop 500
    wfi
    times 2, "addi a0, a0, 1"
    endloop
    csrci   mip, SSIP
    csrw    mie, zero
    ret
