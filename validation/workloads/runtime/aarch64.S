// AArch64's crt0.S: reset entry at EL1, the measured region, and semihosting.

    .section .text.start, "ax"
    .globl _start
_start:
    ldr     x0, =_end
    mov     sp, x0
    adr     x0, vectors
    msr     vbar_el1, x0
    mov     x0, #3 << 20            // CPACR.FPEN: turn the FPU on
    msr     cpacr_el1, x0
    mov     x0, #0xff00             // attribute 0 is Device memory, and 1 is write-back
    msr     mair_el1, x0
    ldr     x0, =0x2200803519       // 39-bit addresses with tags, cacheable walks, no TTBR1
    msr     tcr_el1, x0
    ldr     x0, =root_table
    msr     ttbr0_el1, x0
    isb
    ldr     x0, =0x30d05805         // the MMU and both caches
    msr     sctlr_el1, x0
    mov     x0, #8                  // counter 0 counts instructions
    msr     pmevtyper0_el0, x0
    ldr     x0, =0x80000001
    msr     pmcntenset_el0, x0
    mov     x0, #1
    msr     pmcr_el0, x0
    isb
    bl      setup
    mrs     x19, pmccntr_el0
    mrs     x20, pmevcntr0_el0
    bl      run
    mrs     x3, pmccntr_el0
    mrs     x4, pmevcntr0_el0
    mov     x2, x0
    sub     x0, x3, x19
    sub     w1, w4, w20
    b       report

    .weak setup
setup:
    ret

    .globl semihost
semihost:
    hlt     #0xf000
    ret

    .balign 2048
vectors:                            // exit code 64 + the class of exception
    .rept 16
    .balign 128
    mrs     x0, esr_el1
    lsr     w0, w0, #26
    add     x0, x0, #64
    b       halt
    .endr

    .section .tables, "aw"
    .balign 4096
    .globl root_table
root_table:                         // a GiB of devices and one of RAM, each at its own address
    .quad   0x0060000000000401, 0x40000705
    .space  4096 - 16
