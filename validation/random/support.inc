// What every random program shares: entering and leaving its phases, and its trap handlers.
// xtask/src/random/writer.rs lists the use of each register.
    .option norelax

// An instruction that traps. The handlers skip four bytes.
.macro faulting instruction:vararg
    .option push
    .option norvc
    \instruction
    .option pop
.endm

// Starts the measured region. crt0.S keeps its counters in s0 and s1.
.macro begin_run
    .text
    .globl run
run:
    lla     t0, caller
    sd      ra, 0(t0)
    sd      sp, 8(t0)
    sd      s0, 16(t0)
    sd      s1, 24(t0)
    lla     t0, machine_trap
    csrw    mtvec, t0
    lla     t0, supervisor_trap
    csrw    stvec, t0
    csrwi   mcounteren, 7
    csrwi   scounteren, 7
    csrw    mscratch, zero
    csrw    sscratch, zero
    csrw    mie, zero
    .irp n, 0,1,2,3,4,5,6,7
    fmv.w.x f\n, zero
    .endr
    .irp n, 8,9,10,11,12,13,14,15,16,17,18,19
    fmv.d.x f\n, zero
    .endr
.endm

// Runs `entry`, which the mapping moves by `offset`, until it reaches end_phase.
.macro phase entry, offset, privilege, satp, delegated
    li      t0, \satp
    csrw    satp, t0
    sfence.vma
    li      t0, \delegated
    csrw    medeleg, t0
    li      t0, 3 << 11             // mstatus.MPP
    csrc    mstatus, t0
    li      t0, \privilege << 11
    csrs    mstatus, t0
    lla     t0, 1f
    sd      t0, resume, s1
    lla     t0, \entry
    li      s1, \offset
    add     t0, t0, s1
    csrw    mepc, t0
    li      t6, 0
    mret
1:
.endm

.macro end_phase
    li      t6, 1
    ebreak
.endm

// Leaves the registers for driver.c to sum, and returns the running checksum.
.macro end_run
    lla     t0, final_registers
    .irp r, a0,a1,a2,a3,a4,a5,a6,a7,t1,t2,t3,t4,t5,s2,s3,s4,s5,s6,s7,s8
    sd      \r, 0(t0)
    addi    t0, t0, 8
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19
    fsd     f\n, 8 * \n(t0)
    .endr
    frcsr   a0
    add     a0, a0, gp
    lla     t0, unexpected_trap
    csrw    mtvec, t0
    lla     t0, caller
    ld      ra, 0(t0)
    ld      sp, 8(t0)
    ld      s0, 16(t0)
    ld      s1, 24(t0)
    ret
.endm

// Adds the trap's cause, address and value to the checksum, and resumes. `x` is m or s.
.macro handle x
    csrr    tp, \x\()cause
    slli    t6, gp, 5
    add     gp, gp, t6
    add     gp, gp, tp
    li      t6, CAUSES_WITH_TVAL    // for the others, the architecture leaves a choice
    srl     t6, t6, tp
    andi    t6, t6, 1
    beqz    t6, 1f
    csrr    t6, \x\()tval
    xor     gp, gp, t6
1:  csrr    t6, \x\()epc
    add     gp, gp, t6
    addi    t6, t6, 4
    addi    tp, tp, -12             // a fetch's page fault follows a call
    bnez    tp, 2f
    mv      t6, ra
2:  csrw    \x\()epc, t6
    li      t6, 0
    \x\()ret
.endm

    .text
    .balign 4
machine_trap:
    bnez    t6, 3f
    handle  m
3:  ld      t0, resume
    jr      t0

    .balign 4
supervisor_trap:
    handle  s

    .bss
    .balign 8
caller:
    .zero 32
resume:
    .zero 8
