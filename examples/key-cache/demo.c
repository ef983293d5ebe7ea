// Goes round some pages, each with a key of its own, and then writes to one whose key forbids that.
//   riscv64-linux-gnu-gcc -O2 demo.c -o pages && cargo run --release -- pages -- 5
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, ROUNDS = 1000, GIVE_KEY = 1000, NO_WRITES = 2 };

static void stopped(int signal) {
    long key;
    __asm__ volatile("csrr %0, 0xcc0" : "=r"(key));
    printf("signal %d: key %ld has stopped a write\n", signal, key);
    exit(0);
}

int main(int count, char **arguments) {
    long keys = count > 1 ? atol(arguments[1]) : 4;
    char *pages = mmap(NULL, keys * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long key = 1; key <= keys; key++)
        if (syscall(GIVE_KEY, pages + (key - 1) * PAGE, PAGE, key)) return perror("no key"), 1;

    volatile char *bytes = pages;
    for (int round = 0; round < ROUNDS; round++)
        for (long page = 0; page < keys; page++) bytes[page * PAGE + page % 64 * 64] = 1;

    signal(SIGSEGV, stopped);
    __asm__ volatile(".insn r 0x0b, 0, 0, zero, %0, %1" : : "r"(1L), "r"((long)NO_WRITES) : "memory");
    bytes[0] = 2;
    return 1;
}
