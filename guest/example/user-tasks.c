/* User mode: two tasks with some work to do, and the attacks that the second one makes afterwards. */
#include "kernel.h"

enum { DAYS = 160, BIDS = 64, PRIMES_BELOW = 10000 };

_Alignas(16) word user_stacks[TASKS][STACK_WORDS];

static _Noreturn void report(word result) {
    syscall(SYS_REPORT, result, 0);
    for (;;) syscall(SYS_YIELD, 0, 0);
}

/* ---- The clerk: each day it deposits the highest bids with the kernel, and logs them. ---- */

static word next_bid(void) {
    static word state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 52;
}

static void sort_descending(word *values, int count) {
    for (int i = 1; i < count; i++) {
        word value = values[i];
        int j = i;
        for (; j > 0 && values[j - 1] < value; j--) values[j] = values[j - 1];
        values[j] = value;
    }
}

void clerk(void) {
    log_open();
    for (int day = 0; day < DAYS; day++) {
        word bids[BIDS];
        for (int i = 0; i < BIDS; i++) bids[i] = next_bid();
        sort_descending(bids, BIDS);
        syscall(SYS_DEPOSIT, (word)bids, MAX_DEPOSITS);
        for (int i = 0; i < MAX_DEPOSITS; i++) log_append((unsigned)bids[i]);
    }
    word total = 0;
    for (word i = 0; i < the_log.length; i++) total += the_log.entries[i];
    report(total);
}

/* ---- The intruder: it counts primes and tries to deposit each, which its credential does not allow. ---- */

static bool is_prime(word n) {
    for (word divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0) return false;
    return true;
}

void intruder(void) {
    word refused = 0;
    for (word n = 2; n < PRIMES_BELOW; n++)
        if (is_prime(n)) refused += syscall(SYS_DEPOSIT, (word)&n, 1) == REFUSED;
    report(refused);
}

/* ---- The attacks. Each would work on a kernel without the protection. ---- */

/* Overflows the buffer in deposit(), so that it returns to a function of the attacker's choice. */
void attack_return_address(void) {
    word payload[MAX_DEPOSITS + 16];
    for (int i = 0; i < MAX_DEPOSITS + 16; i++) payload[i] = (word)unnoticed;
    syscall(SYS_DEPOSIT, (word)payload, MAX_DEPOSITS + 16);
    syscall(SYS_UNNOTICED, 0, 0);
}

/* Takes the clerk's user ID, and deposits in its name. */
void attack_credential(void) {
    word amount = 1000000;
    syscall(SYS_POKE, (word)&tasks[INTRUDER].uid, CLERK_UID);
    syscall(SYS_DEPOSIT, (word)&amount, 1);
    syscall(SYS_UNNOTICED, 0, 0);
}

#ifdef LOG_PKEY
/* Erases an entry of the log. */
void attack_log(void) {
    the_log.entries[1] = 0;
    syscall(SYS_UNNOTICED, 0, 0);
}

/* Gives itself the right to write first, which an unsealed key would allow. */
void attack_seal(void) {
    log_unlock();
    attack_log();
}
#endif

/* Changes one of the clerk's registers while it is saved in memory, and lets the clerk run. */
void attack_context(void) {
    syscall(SYS_POKE, (word)&tasks[CLERK].context.chain[CONTEXT_WORDS / 2], 1000000);
    syscall(SYS_YIELD, 0, 0);
    syscall(SYS_UNNOTICED, 0, 0);
}
