/* AArch64: paging, keys, the meaning of each exception, and the devices. */
#include "kernel.h"

#define mrs(name) ({ word value_; __asm__ volatile("mrs %0, " #name : "=r"(value_)); value_; })
#define msr(name, value) __asm__ volatile("msr " #name ", %0" : : "r"((word)(value)) : "memory")
#define device(address) (*(volatile unsigned *)(address))

/* The devices of QEMU's virt board. */
enum { GIC_DISTRIBUTOR = 0x8000000, GIC_CPU = 0x8010000, UART = 0x9000000, TIMER_INTERRUPT = 30 };

/* From trap.S and kernel.ld. */
_Noreturn void restore_context(void);
_Noreturn void enter_user(void (*entry)(void), void *stack);
extern char vectors[], kernel_code[], user_code[], kernel_data[], user_data[], image_end[];

/* ---- Paging: three levels, with every page at its physical address. The tasks are threads of one address space. ---- */

enum { PAGE = 4096, BLOCK = 1, TABLE = 3, CACHED = 1 << 2 | 3 << 8, USER = 64, READ_ONLY = 128, ACCESSED = 1024 };
#define NO_KERNEL_CODE (1UL << 53)
#define NO_USER_CODE (1UL << 54)
#define NO_CODE (NO_KERNEL_CODE | NO_USER_CODE)

static _Alignas(PAGE) word root[512], middle[512], leaves[512];

static void map(const char *start, const char *end, word flags) {
    for (word page = (word)start; page < (word)end; page += PAGE)
        leaves[page / PAGE % 512] = page | flags | CACHED | ACCESSED | TABLE;
}

static void start_paging(void) {
    root[0] = BLOCK | ACCESSED | NO_CODE; /* the first GiB, where the devices are */
    root[1] = (word)middle | TABLE;       /* the second, where RAM starts */
    middle[0] = (word)leaves | TABLE;
    map(kernel_code, user_code, READ_ONLY | NO_USER_CODE);
    map(user_code, kernel_data, READ_ONLY | USER | NO_KERNEL_CODE);
    map(kernel_data, user_data, NO_CODE);
    map(user_data, image_end, USER | NO_CODE);
    msr(mair_el1, 0xff00);     /* attribute 0 is Device memory, and 1 is write-back */
    msr(tcr_el1, 0x80803519);  /* 39-bit addresses, cacheable walks, no TTBR1 */
    msr(ttbr0_el1, root);
    __asm__ volatile("dsb sy\n\tisb" ::: "memory");
    msr(sctlr_el1, 0x30d01805); /* the MMU and both caches */
    __asm__ volatile("isb" ::: "memory");
}

/* The machine has drawn the master key. This never returns, so it may change the key of return addresses. */
_Noreturn void arch_main(void) {
    derive_key(RETURN_KEY, 0);
    derive_key(DATA_KEY, 0);
    msr(vbar_el1, vectors);
    start_paging();
    device(GIC_DISTRIBUTOR + 0x100) = 1U << TIMER_INTERRUPT;
    device(GIC_CPU + 4) = 0xff; /* every priority */
    device(GIC_DISTRIBUTOR) = device(GIC_CPU) = 1;
    kernel_main();
}

/* ---- Tasks and exceptions ---- */

struct context *running_context;

static void switch_to(struct context *context) {
    running_context = context;
    derive_key(CONTEXT_KEY, context); /* a key for each task */
}

void arch_start(struct context *context, void (*entry)(void), void *stack) {
    switch_to(context);
    enter_user(entry, stack);
}

void arch_resume(struct context *context) {
    switch_to(context);
    restore_context();
}

/* trap.S comes here with every exception but a system call or an interrupt. */
_Noreturn void arch_fault(void) {
    word class = mrs(esr_el1) >> 26;
    bool in_kernel = mrs(spsr_el1) & 15;
    if (in_kernel && (class == CLASS_KERNEL_FETCH || class == CLASS_PC_ALIGNMENT)) on_fault(FAULT_WILD_JUMP);
    if (in_kernel && class == CLASS_UNDEFINED && (*(unsigned *)mrs(elr_el1) & REGVAULT_MASK) == REGVAULT_OPCODE)
        on_fault(FAULT_INTEGRITY);
    on_fault(FAULT_OTHER);
}

/* ---- Devices ---- */

/* The interrupt is level-sensitive, and the only one, so this also ends it. */
void arch_set_timer(word microseconds) {
    msr(cntp_tval_el0, microseconds * mrs(cntfrq_el0) / 1000000);
    msr(cntp_ctl_el0, 1);
}

void arch_putchar(char c) {
    while (device(UART + 0x18) & 0x20) {} /* while the transmitter is full */
    device(UART) = (unsigned char)c;
}

/* Semihosting's SYS_EXIT, since PSCI has no exit code. */
void arch_exit(unsigned code) {
    word block[2] = {0x20026, code};
    register word x0 __asm__("x0") = 0x18, x1 __asm__("x1") = (word)block;
    __asm__ volatile("hlt #0xf000" : "+r"(x0) : "r"(x1) : "memory");
    for (;;) {}
}
