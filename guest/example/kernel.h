/* What the kernel, the tasks and the port know of each other. Nothing in this folder is specific to an ISA. */
#ifndef KERNEL_H
#define KERNEL_H

#include <stdbool.h>

#include "arch.h" /* struct context, syscall, SLICE_MICROSECONDS, and LOG_PKEY where there is SealPK */

/* ---- kernel.c ---- */

enum syscall {
    SYS_DEPOSIT,  /* (amounts, count): returns the ledger's new total, or REFUSED to all but the clerk */
    SYS_SEAL_LOG, /* seals the log's protection key */
    SYS_YIELD,    /* ends this task's turn */
    SYS_REPORT,   /* (result): this task's work is done */
    SYS_POKE,     /* (address, value): stands for any bug that lets a task write kernel memory */
    SYS_UNNOTICED /* an attack has run to its end */
};

#define REFUSED ((word)-1)
#define MAX_DEPOSITS 4

enum { CLERK, INTRUDER, TASKS };
enum { CLERK_UID = 100, INTRUDER_UID = 1000 };

struct task {
    struct context context; /* encrypted as a chain while the task is not running */
    word uid;               /* the credential: encrypted, with an integrity check */
    bool started, reported;
    word result;
};

enum fault { FAULT_WILD_JUMP, FAULT_INTEGRITY, FAULT_KEY, FAULT_SEAL, FAULT_OTHER };

/* The attacks are given these two addresses, as if they had leaked. */
extern struct task tasks[TASKS];
_Noreturn void unnoticed(void);

_Noreturn void kernel_main(void);
word on_syscall(enum syscall number, word first, word second);
_Noreturn void on_timer(void);
_Noreturn void on_fault(enum fault fault);

/* ---- user-tasks.c ---- */

#define STACK_WORDS 512
extern word user_stacks[TASKS][STACK_WORDS];

void clerk(void), intruder(void);
void attack_return_address(void), attack_credential(void), attack_log(void), attack_seal(void), attack_context(void);

/* ---- The port, in the kernel ---- */

_Noreturn void arch_start(struct context *context, void (*entry)(void), void *stack);
_Noreturn void arch_resume(struct context *context);
void arch_set_timer(word microseconds);
void arch_seal_log(void);
void arch_putchar(char c);
_Noreturn void arch_exit(unsigned code);

/* ---- The port, in user mode ---- */

#define LOG_CAPACITY 1022
#ifdef LOG_PKEY
#define LOG_NAME "sealed log"
#else
#define LOG_NAME "log"
#endif

struct log {
    word length;
    unsigned entries[LOG_CAPACITY];
};

extern struct log the_log;

void log_open(void);
void log_append(unsigned entry);
void log_unlock(void);

#endif
