// enter(state): goes to EL0 with that state, and comes back with the state at the first exception.
#define SPSR 256
#define ESR 272
#define FPCR 288
#define VECTORS 304

    .text
    .globl enter
enter:
    stp     x29, x30, [sp, #-176]!
    stp     x19, x20, [sp, #16]
    stp     x21, x22, [sp, #32]
    stp     x23, x24, [sp, #48]
    stp     x25, x26, [sp, #64]
    stp     x27, x28, [sp, #80]
    stp     d8, d9, [sp, #96]
    stp     d10, d11, [sp, #112]
    stp     d12, d13, [sp, #128]
    stp     d14, d15, [sp, #144]
    str     x0, [sp, #160]
    adr     x1, vectors
    msr     vbar_el1, x1
    ldp     x1, x2, [x0, #SPSR]
    msr     spsr_el1, x1
    msr     elr_el1, x2
    ldp     x1, x2, [x0, #FPCR]
    msr     fpcr, x1
    msr     fpsr, x2
    ldr     x1, [x0, #8 * 31]
    msr     sp_el0, x1
    .irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0
    ldr     q\n, [x0, #VECTORS + 16 * \n]
    .if \n < 31
    ldr     x\n, [x0, #8 * \n]
    .endif
    .endr
    eret

back:
    str     x0, [sp, #168]
    ldr     x0, [sp, #160]
    .irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0
    str     q\n, [x0, #VECTORS + 16 * \n]
    .if \n < 31
    str     x\n, [x0, #8 * \n]
    .endif
    .endr
    ldr     x1, [sp, #168]
    str     x1, [x0]
    mrs     x1, sp_el0
    str     x1, [x0, #8 * 31]
    mrs     x1, spsr_el1
    mrs     x2, elr_el1
    stp     x1, x2, [x0, #SPSR]
    mrs     x1, esr_el1
    mrs     x2, far_el1
    stp     x1, x2, [x0, #ESR]
    mrs     x1, fpcr
    mrs     x2, fpsr
    stp     x1, x2, [x0, #FPCR]
    ldp     x19, x20, [sp, #16]
    ldp     x21, x22, [sp, #32]
    ldp     x23, x24, [sp, #48]
    ldp     x25, x26, [sp, #64]
    ldp     x27, x28, [sp, #80]
    ldp     d8, d9, [sp, #96]
    ldp     d10, d11, [sp, #112]
    ldp     d12, d13, [sp, #128]
    ldp     d14, d15, [sp, #144]
    ldp     x29, x30, [sp], #176
    ret

    .balign 2048
vectors:
    .space  0x200
    mov     x0, #99                 // the harness itself has trapped
    b       halt
    .balign 0x400
    b       back

    .section .rodata
    .balign 16
    .globl pool, tests, tests_end
pool:
    .incbin "pool.bin"
tests:
    .incbin "tests.bin"
tests_end:
