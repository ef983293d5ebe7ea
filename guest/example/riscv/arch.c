/* RISC-V: paging, keys, the meaning of each trap, and the devices. */
#include "kernel.h"

#define csr_read(name) ({ word value_; __asm__ volatile("csrr %0, " #name : "=r"(value_)); value_; })
#define csr_write(name, value) __asm__ volatile("csrw " #name ", %0" : : "r"(value) : "memory")
#define csr_set(name, bits) __asm__ volatile("csrs " #name ", %0" : : "r"(bits) : "memory")
#define csr_clear(name, bits) __asm__ volatile("csrc " #name ", %0" : : "r"(bits) : "memory")

enum { SSTATUS_SPP = 1 << 8, SSTATUS_SUM = 1 << 18, SIE_TIMER = 1 << 5 };

/* From trap.S and kernel.ld. */
void trap_entry(void);
_Noreturn void restore_context(void);
_Noreturn void enter_user(void (*entry)(void), void *stack);
extern char kernel_code[], user_code[], kernel_data[], user_data[], user_log[], image_end[];

/* ---- Paging: Sv39, with every page at its physical address. The two tasks are threads of one address space. ---- */

enum { PAGE = 4096, VALID = 1, READ = 2, WRITE = 4, EXECUTE = 8, USER = 16, ACCESSED = 64, DIRTY = 128 };

static _Alignas(PAGE) word root[512], middle[512], leaves[512];

static word pte(const void *target, word flags) { return (word)target / PAGE << 10 | flags | VALID; }

/* Rocket faults where other cores would set the accessed and dirty bits, so they start out set. */
static void map(const char *start, const char *end, word flags) {
    for (word page = (word)start; page < (word)end; page += PAGE)
        leaves[page / PAGE % 512] = pte((void *)page, flags | ACCESSED | DIRTY);
}

static void start_paging(void) {
    root[0] = pte(0, READ | WRITE | ACCESSED | DIRTY); /* the first GiB, where the devices are */
    root[2] = pte(middle, 0);                          /* the third, where RAM starts */
    middle[0] = pte(leaves, 0);
    map(kernel_code, user_code, READ | EXECUTE);
    map(user_code, kernel_data, READ | EXECUTE | USER);
    map(kernel_data, user_data, READ | WRITE);
    map(user_data, user_log, READ | WRITE | USER);
    /* As far as the page table goes, the log is writable. Its protection key has the last word. */
    map(user_log, image_end, READ | WRITE | USER | (word)LOG_PKEY << SEALPK_PTE_SHIFT);
    csr_write(satp, 8UL << 60 | (word)root / PAGE);
    __asm__ volatile("sfence.vma" ::: "memory");
}

/* ---- Keys ---- */

/* The firmware starts the kernel here. This never returns, so it may change the key of return addresses. */
_Noreturn void arch_main(void) {
    derive_key(RETURN_KEY, 0);
    derive_key(DATA_KEY, 0);
    csr_write(stvec, trap_entry);
    csr_write(sie, SIE_TIMER);
    csr_set(sstatus, SSTATUS_SUM); /* lets the kernel read the tasks' memory */
    start_paging();
    kernel_main();
}

/* The range is the one that log_append has latched. The PK-CAM holds 16 ranges, so with one seal it never misses. A
   kernel with several processes would flush it at each switch, and refill it on SEALPK_CAUSE_CAM_MISS. */
void arch_seal_log(void) { sealpk_seal(LOG_PKEY); }

/* ---- Tasks and traps ---- */

struct context *running_context;

static void switch_to(struct context *context) {
    running_context = context;
    derive_key(CONTEXT_KEY, context); /* a key for each task */
    sealpk_write_row(LOG_PKEY, context->pkr_row);
    csr_clear(sstatus, SSTATUS_SPP); /* sret goes to user mode */
}

void arch_start(struct context *context, void (*entry)(void), void *stack) {
    context->pkr_row = sealpk_with_rights(0, LOG_PKEY, SEALPK_NO_WRITE);
    switch_to(context);
    enter_user(entry, stack);
}

void arch_resume(struct context *context) {
    switch_to(context);
    restore_context();
}

static enum fault classify(word cause) {
    bool in_kernel = csr_read(sstatus) & SSTATUS_SPP;
    word address = csr_read(stval);
    if (in_kernel && cause == CAUSE_FETCH_PAGE_FAULT) return FAULT_WILD_JUMP;
    if (in_kernel && cause == CAUSE_ILLEGAL_INSTRUCTION && (*(char *)csr_read(sepc) & 0x7f) == REGVAULT_OPCODE)
        return FAULT_INTEGRITY;
    if (cause == CAUSE_STORE_PAGE_FAULT && (word)user_log <= address && address < (word)image_end) return FAULT_KEY;
    if (cause == SEALPK_CAUSE_VIOLATION) return FAULT_SEAL;
    return FAULT_OTHER;
}

/* trap.S comes here once it has saved the context. */
_Noreturn void arch_trap(void) {
    word cause = csr_read(scause);
    /* The timer may strike while the log is open, and the next task must not inherit that. */
    running_context->pkr_row = sealpk_read_row(LOG_PKEY);
    if (cause >> 63) on_timer();
    on_fault(classify(cause));
}

/* ---- Devices ---- */

void arch_set_timer(word microseconds) {
    register word ticks __asm__("a0") = 10 * microseconds; /* mtime counts at 10 MHz */
    __asm__ volatile("ecall" : "+r"(ticks) : : "t0");      /* to set_timer, in firmware.S */
}

void arch_putchar(char c) {
    volatile char *uart = (volatile char *)UART;
    while (!(uart[5] & 0x20)) {} /* until the transmitter is empty */
    uart[0] = c;
}

void arch_exit(unsigned code) {
    *(volatile unsigned *)FINISHER = code ? code << 16 | 0x3333 : 0x5555;
    for (;;) {}
}
