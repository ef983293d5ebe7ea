/* The kernel: it keeps a ledger, shares the processor between two tasks, and then stages attacks on itself.
 *
 * Return addresses do not show in this file. The build encrypts them in every function of the kernel.
 */
#include "kernel.h"

enum { ACCOUNTS = 256 };

struct task tasks[TASKS];
static struct task *current;

/* ---- Output ---- */

static void print(const char *text) {
    while (*text) arch_putchar(*text++);
}

static void print_number(word n) {
    if (n >= 10) print_number(n / 10);
    arch_putchar((char)('0' + n % 10));
}

static _Noreturn void fail(const char *why) {
    print(why);
    arch_exit(1);
}

/* ---- The ledger ---- */

/* A binary tree: node 1 is the root, the accounts are the leaves, and every other node is the sum of its children. */
static word ledger[2 * ACCOUNTS];

/* The recursion is a little deeper than a CLB of 8 entries, which makes the CLB's size matter. */
__attribute__((noipa)) static void credit(word node, word width, word account, word amount) {
    if (width == 1) {
        ledger[node] += amount;
    } else {
        credit(2 * node + ((account & width / 2) != 0), width / 2, account, amount);
        ledger[node] = ledger[2 * node] + ledger[2 * node + 1];
    }
}

__attribute__((noipa)) static void copy_from_user(word *to, const word *from, word count) {
    while (count--) *to++ = *from++;
}

__attribute__((noipa)) static word deposit(const word *user_amounts, word count) {
    word amounts[MAX_DEPOSITS];
    copy_from_user(amounts, user_amounts, count); /* A deliberate bug: count may exceed MAX_DEPOSITS. */
    if (load_protected(&current->uid) != CLERK_UID) return REFUSED;
    for (word i = 0; i < count; i++) credit(1, ACCOUNTS, amounts[i] % ACCOUNTS, amounts[i]);
    return ledger[1];
}

word on_syscall(enum syscall number, word first, word second) {
    switch (number) {
    case SYS_DEPOSIT: return deposit((const word *)first, second);
#ifdef LOG_PKEY
    case SYS_SEAL_LOG: arch_seal_log(); return 0;
#else
    case SYS_SEAL_LOG: break;
#endif
    case SYS_YIELD: arch_set_timer(0); return 0;
    case SYS_REPORT: current->result = first; current->reported = true; return 0;
    case SYS_POKE: *(word *)first = second; return 0;
    case SYS_UNNOTICED: unnoticed();
    }
    return REFUSED;
}

/* ---- Tasks ---- */

static _Noreturn void start(int id, void (*entry)(void)) {
    current = &tasks[id];
    current->started = true;
    store_protected(&current->uid, id == CLERK ? CLERK_UID : INTRUDER_UID);
    arch_set_timer(SLICE_MICROSECONDS);
    arch_start(&current->context, entry, &user_stacks[id][STACK_WORDS]);
}

void kernel_main(void) {
    print("kernel: paging is on and the keys are set; starting two tasks\n");
    start(CLERK, clerk);
}

static void print_results(void) {
    if (tasks[CLERK].result != ledger[1]) fail("clerk: FAILED, the log and the ledger differ\n");
    print("clerk: the " LOG_NAME " and the kernel's ledger both total ");
    print_number(ledger[1]);
    print("\nintruder: counted ");
    print_number(tasks[INTRUDER].result);
    print(" primes, and now attacks\n");
}

/* ---- Attacks: the intruder is started afresh for each, and the right fault must end it. ---- */

static const struct attack {
    void (*run)(void);
    enum fault expected;
    const char *what, *how;
} attacks[] = {
    {attack_return_address, FAULT_WILD_JUMP, "  overwrite a return address  ", "it decrypts to an unmapped address"},
    {attack_credential, FAULT_INTEGRITY, "  forge a credential          ", "its integrity check fails"},
#ifdef LOG_PKEY
    {attack_log, FAULT_KEY, "  write to the log            ", "its protection key forbids writes"},
    {attack_seal, FAULT_SEAL, "  unlock the log's key        ", "the key is sealed"},
#endif
    {attack_context, FAULT_INTEGRITY, "  change a saved register     ", "the chain's check word is wrong"},
};

static const struct attack *attack; /* the one under way */

static _Noreturn void stage(const struct attack *next) {
    if (next == attacks + sizeof attacks / sizeof *attacks) {
        print("kernel: every attack was caught\n");
        arch_exit(0);
    }
    attack = next;
    print(attack->what);
    start(INTRUDER, attack->run);
}

void unnoticed(void) { fail("FAILED: nothing noticed it\n"); }

void on_fault(enum fault fault) {
    if (!attack || fault != attack->expected) fail("FAILED: an unexpected fault\n");
    print("caught: ");
    print(attack->how);
    print("\n");
    stage(attack + 1);
}

/* The tasks take turns. Once both have done their work, the attacks begin. */
void on_timer(void) {
    if (!attack && tasks[CLERK].reported && tasks[INTRUDER].reported) {
        print_results();
        stage(attacks);
    }
    current = &tasks[current == &tasks[CLERK] ? INTRUDER : CLERK];
    if (!current->started) start(INTRUDER, intruder);
    arch_set_timer(SLICE_MICROSECONDS);
    arch_resume(&current->context);
}
