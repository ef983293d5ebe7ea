// An S-mode kernel with a loop for each constant of `firmware.*`, as a numbered region.

.macro m5op number, argument
    li a0, \argument
    li a1, 0
    .insn r 0x7b, 0, \number, x0, x0, x0
.endm

.macro measure region, body
    m5op 0x5a, \region
    li s1, ROUNDS
1:  \body
    addi s1, s1, -1
    bnez s1, 1b
    m5op 0x5b, \region
.endm

.macro set_timer time
    li a0, \time
    li a6, 0
    li a7, 0x54494d45
    ecall
.endm

.macro call_firmware
    set_timer -1
.endm

.macro read_time
    rdtime t0
.endm

.macro load_and_store
    ld t0, 1(s2)
    sd t0, 1(s2)
.endm

.macro take_interrupt
    set_timer 0
    csrsi sstatus, 2
    csrci sstatus, 2
.endm

    .globl _start
_start:
    lla s2, _start + 0x10000
    lla t0, handler
    csrw stvec, t0
    li t0, 0x20
    csrw sie, t0
    measure 0, call_firmware
    measure 1, read_time
    measure 2, load_and_store
    measure 3, take_interrupt
    m5op 0x21, 0

    .balign 4
handler:
    set_timer -1
    sret
