// SealPK's system calls. The same program must pass without a kernel and on the patched one; with an argument, it also forks.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "sealpk.h"

// No variable changes between a sigsetjmp and its jump.
#pragma GCC diagnostic ignored "-Wclobbered"

#define PAGE 4096
#define RW (PROT_READ | PROT_WRITE)
#define CHECK(claim) ((claim) ? (void)0 : (printf("line %d: %s\n", __LINE__, #claim), exit(1)))
#define FAILS(call, error) CHECK((errno = 0, (long)(call) == -1 && errno == (error)))
// The signal that some code raises, or 0.
#define SIGNAL_OF(...) (sigsetjmp(back, 1) ? seen.si_signo : ((void)(__VA_ARGS__), 0))
#define REFUSED(key, ...) CHECK(SIGNAL_OF(__VA_ARGS__) == SIGSEGV && seen.si_code == SEGV_PKUERR && seen.si_pkey == (unsigned)(key))

static _Thread_local sigjmp_buf back;
static _Thread_local siginfo_t seen;
static _Thread_local unsigned long row_in_handler;

static void caught(int signal, siginfo_t *info, void *context) {
    (void)context;
    seen = *info, row_in_handler = sealpk_read_row(1);
    if (signal != SIGUSR1) siglongjmp(back, 1);
}

static char *map(void *address, long length, int flags) { return mmap(address, length, RW, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0); }

static char *domain(int key, int pages) {
    char *start = map(NULL, pages * PAGE, 0);
    CHECK(pkey_mprotect(start, pages * PAGE, RW, key) == 0);
    return start;
}

static char peek(volatile char *at) { return *at; }
static char poke(volatile char *at) { return *at = 7; }

// Whether the next key to be allocated would be this one.
static int is_next(int key) {
    int next = pkey_alloc(0, 0);
    CHECK(pkey_free(next) == 0);
    return next == key;
}

// The only code that may change a key whose permissions were sealed after a call to it.
__attribute__((noipa)) static void trusted(int key, unsigned long row) {
    sealpk_seal_start();
    sealpk_write_row(key, row);
    sealpk_seal_end();
}

__attribute__((noipa)) static void also_trusted(int key, unsigned long row) {
    sealpk_seal_start();
    sealpk_write_row(key, row);
    sealpk_seal_end();
}

static void all_keys(void) {
    FAILS(pkey_alloc(1, 0), EINVAL), FAILS(pkey_alloc(0, 4), EINVAL), FAILS(pkey_free(0), EINVAL), FAILS(pkey_free(1), EINVAL);
    FAILS(pkey_free(-1), EINVAL), FAILS(pkey_seal(1024, 1, 1), EINVAL), FAILS(pkey_seal(0, 1, 1), EINVAL), FAILS(pkey_perm_seal(5), EINVAL);
    for (int key = 1; key < 1024; key++) CHECK(pkey_alloc(0, PKEY_DISABLE_ACCESS) == key);
    FAILS(pkey_alloc(0, 0), ENOSPC);
    char *page = domain(1023, 1);
    REFUSED(1023, peek(page));
    CHECK(seen.si_addr == page);
    for (int key = 1; key < 1024; key++) CHECK(pkey_free(key) == 0);
    FAILS(pkey_mprotect(page, PAGE, RW, 1), EINVAL);
    CHECK(SIGNAL_OF(poke(page)) == 0 && munmap(page, PAGE) == 0);
}

static void lazy_freeing(void) {
    int key = pkey_alloc(0, 0);
    char *pages = domain(key, 4), *moved = map(NULL, 8 * PAGE, 0);
    CHECK(pkey_free(key) == 0 && !is_next(key));
    FAILS(pkey_free(key), EINVAL), FAILS(pkey_mprotect(pages, PAGE, RW, key), EINVAL);
    CHECK(munmap(pages + PAGE, PAGE) == 0 && mprotect(pages, PAGE, PROT_READ) == 0 && !is_next(key));
    CHECK(mremap(pages + 2 * PAGE, 2 * PAGE, 8 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
    CHECK(map(pages, PAGE, MAP_FIXED) == pages && !is_next(key));
    CHECK(mremap(moved, 8 * PAGE, 2 * PAGE, 0) == moved && mremap(moved, 2 * PAGE, 3 * PAGE, 0) == moved && !is_next(key));
    CHECK(pkey_mprotect(moved, 2 * PAGE, RW, 0) == 0 && !is_next(key));
    CHECK(munmap(moved + 2 * PAGE, PAGE) == 0 && is_next(key));

    key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    char *end = sbrk(3 * PAGE), *heap = (char *)(((long)end + PAGE - 1) & -PAGE);
    CHECK(pkey_mprotect(heap, 2 * PAGE, RW, key) == 0 && sbrk(PAGE) != (void *)-1 && SIGNAL_OF(poke(heap + 3 * PAGE - 1)) == 0);
    CHECK(pkey_free(key) == 0 && brk(heap + PAGE) == 0 && !is_next(key) && brk(end) == 0 && is_next(key));
}

static void rights(void) {
    int key = pkey_alloc(0, PKEY_DISABLE_READ), ends[2];
    char *page = domain(key, 2);
    CHECK(sealpk_rights(key) == SEALPK_NO_READ && SIGNAL_OF(poke(page)) == 0 && pipe(ends) == 0);
    REFUSED(key, peek(page));
    REFUSED(key, __atomic_fetch_add((int *)page, 1, __ATOMIC_SEQ_CST));
    // The kernel's own accesses need the rights too.
    FAILS(write(ends[1], page, 1), EFAULT);
    sealpk_set_rights(key, SEALPK_NO_WRITE);
    CHECK(peek(page) == 7 && write(ends[1], page, 1) == 1);
    FAILS(read(ends[0], page, 1), EFAULT);
    REFUSED(key, poke(page + PAGE));
    CHECK(mprotect(page, PAGE, PROT_READ) == 0 && SIGNAL_OF(poke(page)) == SIGSEGV && seen.si_code == SEGV_ACCERR);
    CHECK(pkey_mprotect(page, PAGE, RW, -1) == 0);
    REFUSED(key, poke(page));
    CHECK(raise(SIGUSR1) == 0 && row_in_handler == sealpk_with_rights(0, key, SEALPK_NO_WRITE));
    CHECK(munmap(page, 2 * PAGE) == 0 && pkey_free(key) == 0 && sealpk_rights(key) == 0);
}

static void domain_seal(void) {
    int key = pkey_alloc(0, 0), other = pkey_alloc(0, 0);
    char *before = map(NULL, 3 * PAGE, 0), *page = before + PAGE, *spare = map(NULL, PAGE, 0);
    CHECK(pkey_mprotect(page, PAGE, RW, key) == 0 && poke(page) && pkey_seal(key, 1, 0) == 0 && pkey_seal(key, 0, 0) == 0);
    sealpk_set_rights(key, SEALPK_NO_WRITE);
    for (int is_freed = 0; is_freed < 2; is_freed++) {
        FAILS(mprotect(page, PAGE, PROT_NONE), EPERM), FAILS(mprotect(before, 3 * PAGE, PROT_NONE), EPERM);
        FAILS(pkey_mprotect(page, PAGE, RW, other), EPERM), FAILS(pkey_mprotect(page, PAGE, RW, 0), EPERM);
        FAILS(map(before, 2 * PAGE, MAP_FIXED), EPERM), FAILS(madvise(page, PAGE, MADV_DONTNEED), EPERM);
        FAILS(mremap(spare, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page), EPERM);
        FAILS(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, spare), EPERM);
        CHECK(peek(page) == 7 && SIGNAL_OF(poke(before), poke(spare)) == 0);
        REFUSED(key, poke(page));
        CHECK(is_freed || pkey_free(key) == 0);
    }
    CHECK(munmap(page, PAGE) == 0 && pkey_alloc(0, 0) == key);
    CHECK(pkey_mprotect(spare, PAGE, RW, key) == 0 && pkey_mprotect(spare, PAGE, RW, 0) == 0 && pkey_free(key) + pkey_free(other) == 0);
}

static void page_seal(void) {
    int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    char *pages = domain(key, 2), *spare = map(NULL, PAGE, 0);
    CHECK(pkey_seal(key, 0, 1) == 0);
    FAILS(pkey_mprotect(spare, PAGE, RW, key), EPERM), FAILS(mremap(pages, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE), EPERM);
    CHECK(pkey_mprotect(pages, PAGE, PROT_READ, key) == 0 && pkey_mprotect(pages, PAGE, RW, 0) == 0);
    FAILS(pkey_mprotect(pages, 2 * PAGE, RW, key), EPERM);
    CHECK(pkey_free(key) == 0 && sealpk_rights(key) == SEALPK_NO_WRITE && munmap(pages, 2 * PAGE) == 0 && pkey_alloc(0, 0) == key);
    CHECK(pkey_mprotect(spare, PAGE, RW, key) == 0 && munmap(spare, PAGE) + pkey_free(key) == 0);
}

static void permission_seal(void) {
    int key = pkey_alloc(0, 0), neighbour = pkey_alloc(0, 0);
    unsigned long closed = sealpk_with_rights(0, key, SEALPK_NO_WRITE);
    char *page = domain(key, 1);
    trusted(key, closed);
    CHECK(pkey_perm_seal(key) == 0 && SIGNAL_OF(sealpk_set_rights(key, 0)) == SIGILL);
    // A neighbour in the row may change, and cannot be used to change this one.
    CHECK(SIGNAL_OF(sealpk_set_rights(neighbour, SEALPK_NO_READ)) == 0 && SIGNAL_OF(sealpk_write_row(neighbour, 0)) == SIGILL);
    CHECK(SIGNAL_OF(sealpk_write_row(0, 0)) == SIGILL && SIGNAL_OF(sealpk_write_row(0, closed)) == 0 && sealpk_read_row(0) == closed);
    sealpk_seal_start(), sealpk_seal_end();
    FAILS(pkey_perm_seal(key), EPERM);
    CHECK(SIGNAL_OF(trusted(key, 0), poke(page), trusted(key, closed)) == 0);
    CHECK(pkey_free(key) == 0 && SIGNAL_OF(sealpk_set_rights(key, 0)) == SIGILL);
    REFUSED(key, poke(page));
    CHECK(munmap(page, PAGE) == 0 && SIGNAL_OF(sealpk_set_rights(key, 0)) == 0 && pkey_free(neighbour) == 0);
}

// Keys 1 to 63 are sealed: those of the first row alternately to two ranges, and all of the second to one.
static void more_than_the_cam_holds(void) {
    for (int key = 1; key < 64; key++) {
        (key < 32 && key % 2 ? also_trusted : trusted)(pkey_alloc(0, 0), 0);
        CHECK(key > 10 && key < 32 ? 1 : pkey_perm_seal(key) == 0);
    }
    for (int round = 0; round < 2; round++)
        for (int key = 1; key < 64; key += key == 10 ? 22 : 1) {
            void (*own)(int, unsigned long) = key < 32 && key % 2 ? also_trusted : trusted;
            CHECK(SIGNAL_OF((own == trusted ? also_trusted : trusted)(key, sealpk_with_rights(0, key, 3))) == SIGILL);
            CHECK(SIGNAL_OF(own(key, sealpk_with_rights(0, key, 3))) == 0 && sealpk_rights(key) == 3 && SIGNAL_OF(own(key, 0)) == 0);
        }
    CHECK(SIGNAL_OF(trusted(32, ~0ul)) == 0 && sealpk_read_row(32) == ~0ul && SIGNAL_OF(also_trusted(32, 0)) == SIGILL);
    trusted(32, 0);
    for (int key = 1; key < 64; key++) CHECK(pkey_free(key) == 0);
}

static pthread_barrier_t turn;
static int shared_key;

static void *other_thread(void *page) {
    CHECK(sealpk_rights(shared_key) == SEALPK_NO_WRITE);
    trusted(shared_key, 0);
    for (int round = 0; round < 3; round++) {
        pthread_barrier_wait(&turn);
        CHECK(SIGNAL_OF(poke(page)) == 0);
    }
    pthread_barrier_wait(&turn);
    CHECK(SIGNAL_OF(sealpk_set_rights(shared_key, 0)) == SIGILL && SIGNAL_OF(also_trusted(shared_key, 0)) == 0);
    return NULL;
}

static void threads(void) {
    char *page = domain(shared_key = pkey_alloc(0, PKEY_DISABLE_WRITE), 1);
    pthread_t other;
    also_trusted(shared_key, sealpk_read_row(shared_key));
    pthread_barrier_init(&turn, NULL, 2), pthread_create(&other, NULL, other_thread, page);
    for (int round = 0; round < 3; round++) {
        pthread_barrier_wait(&turn);
        REFUSED(shared_key, poke(page));
    }
    // The range is the one that this thread has latched, and the seal binds the other too.
    CHECK(pkey_perm_seal(shared_key) == 0);
    pthread_barrier_wait(&turn), pthread_join(other, NULL);
    CHECK(munmap(page, PAGE) + pkey_free(shared_key) == 0);
    sealpk_write_row(1, 0);
}

static void await(int child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void processes(void) {
    int key = pkey_alloc(0, PKEY_DISABLE_WRITE), freed = pkey_alloc(0, 0), left = pkey_alloc(0, 0), child;
    char *page = domain(key, 1), *carrier = domain(freed, 1), *uninherited = domain(left, 1);
    trusted(key, sealpk_read_row(key));
    CHECK(pkey_seal(key, 1, 1) + pkey_perm_seal(key) + pkey_free(freed) + pkey_free(left) + madvise(uninherited, PAGE, MADV_DONTFORK) == 0);
    CHECK(pwrite(open("/proc/self/mem", O_RDWR), "x", 1, (long)page) == -1 && SIGNAL_OF(sealpk_write_row(0, 1)) == SIGILL);
    if (!(child = fork())) {
        REFUSED(key, poke(page));
        FAILS(mprotect(page, PAGE, RW), EPERM);
        CHECK(SIGNAL_OF(sealpk_set_rights(key, 0)) == SIGILL && SIGNAL_OF(trusted(key, 0), poke(page)) == 0);
        CHECK(is_next(left) && munmap(carrier, PAGE) == 0 && is_next(freed));
        trusted(key, sealpk_with_rights(0, key, 3));
        execl("/proc/self/exe", "keys", "after", "exec", NULL);
        exit(1);
    }
    await(child);
    CHECK(!is_next(freed) && !is_next(left) && peek(page) == 0 && SIGNAL_OF(sealpk_set_rights(key, 0)) == SIGILL);
    REFUSED(key, poke(page));
}

int main(int count, char **arguments) {
    (void)arguments;
    struct sigaction action = {.sa_sigaction = caught, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL), sigaction(SIGILL, &action, NULL), sigaction(SIGUSR1, &action, NULL);
    if (count == 3) return !(sealpk_read_row(1) == 0 && is_next(1) && SIGNAL_OF(sealpk_set_rights(1, 3)) == 0);
    all_keys(), lazy_freeing(), rights(), domain_seal(), page_seal(), permission_seal(), more_than_the_cam_holds(), threads();
    if (count == 2) processes();
    puts("passed");
}
