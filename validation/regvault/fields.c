// Each form of field hides its value, and notices a change or a move. It exits with a bit for each check that fails.
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "regvault_fields.h"

#define SECRET 0x5345435245542121ul
#define TRAPS(load) (sigsetjmp(back, 1) ? 1 : ((void)(load), 0))

static struct { regvault_pointer pointer; regvault_u32 small; regvault_u64 large; } it, copy;
static sigjmp_buf back;

static void caught(int signal) { siglongjmp(back, signal); }

int main(void) {
    static const unsigned long secret = SECRET;
    static int failures;
    signal(SIGILL, caught);
    regvault_store_pointer(&it.pointer, (void *)SECRET);
    regvault_store_u32(&it.small, (unsigned)SECRET), regvault_store_u64(&it.large, SECRET);
    failures |= regvault_load_pointer(&it.pointer) != (void *)SECRET;
    failures |= (regvault_load_u32(&it.small) != (unsigned)SECRET || regvault_load_u64(&it.large) != SECRET) << 1;
    failures |= (memmem(&it, sizeof it, &secret, 4) || memmem(&it, sizeof it, (const char *)&secret + 4, 4)) << 2;

    copy = it, it.small.cipher ^= 1, it.large.high ^= 1;
    failures |= (regvault_load_pointer(&copy.pointer) == (void *)SECRET) << 3;
    if (!TRAPS(regvault_load_u32(&it.small)) || !TRAPS(regvault_load_u64(&it.large))) failures |= 16;
    if (!TRAPS(regvault_load_u32(&copy.small)) || !TRAPS(regvault_load_u64(&copy.large))) failures |= 32;
    return failures;
}
