/* The tamper-proof log of SealPK's Figure 3. Three functions that cannot be trusted each attack it in their own way, and
 * each of the three seals stops one of them.
 *
 *   riscv64-linux-gnu-gcc -O2 -I../include log.c -o log
 *   simulate ./log                          # all three attacks succeed
 *   simulate ./log -- domain pages permissions
 */
#define _GNU_SOURCE
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "sealpk.h"

enum { PAGE = 4096, OPEN = PROT_READ | PROT_WRITE };

static volatile long *records, *prices;
static int key;

/* The paper's Func-A: the only code that is meant to write to the log. */
__attribute__((noinline)) static void append(long amount) {
    sealpk_seal_start();
    sealpk_set_rights(key, 0);
    records[0] = amount;
    sealpk_set_rights(key, SEALPK_NO_WRITE);
    sealpk_seal_end();
}

/* Func-B should sort the log. It moves the log into a domain of its own, and falsifies it. */
static int sort(void) {
    if (pkey_mprotect((void *)records, PAGE, OPEN, pkey_alloc(0, 0))) return 0;
    records[0] = -1;
    return records[0] == -1;
}

/* Func-C should convert the prices. It guesses the log's key and gives it to them, so that the next write to a price crashes. */
static int convert(void) { return !pkey_mprotect((void *)prices, PAGE, OPEN, 1); }

/* Func-D should print an account. An overflow lets its attacker run a WRPKR. */
static int print(void) {
    sealpk_write_row(1, 0);
    records[0] = -1;
    return records[0] == -1;
}

static sigjmp_buf back;

static void stop(int signal) { siglongjmp(back, signal); }

static void try(const char *name, int (*untrusted)(void)) {
    append(100);
    printf("%s %s\n", name, !sigsetjmp(back, 1) && untrusted() ? "succeeds" : "is stopped");
}

int main(int count, char **seals) {
    records = mmap(NULL, 2 * PAGE, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), prices = records + PAGE / sizeof(long);
    if ((key = pkey_alloc(0, PKEY_DISABLE_WRITE)) < 0 || pkey_mprotect((void *)records, PAGE, OPEN, key)) err(1, "no key");
    append(100);
    for (int i = 1; i < count; i++) {
        if (!strcmp(seals[i], "domain")) pkey_seal(key, 1, 0);
        else if (!strcmp(seals[i], "pages")) pkey_seal(key, 0, 1);
        else if (!strcmp(seals[i], "permissions")) pkey_perm_seal(key);
        else errx(2, "the seals are domain, pages and permissions");
    }
    signal(SIGILL, stop);
    try("Func-C", convert), try("Func-D", print), try("Func-B", sort);
}
