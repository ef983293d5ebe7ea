/* Semihosting: the three ways to print, the features file, errors, and the exit code. */
#include "check.h"

enum { OPEN = 1, CLOSE, WRITEC, WRITE0, WRITE, READ, ISTTY = 9, SEEK, FLEN = 12, ERRNO = 0x13, EXIT_EXTENDED = 0x20 };
enum { MODE_READ = 0, MODE_WRITE = 4, APPLICATION_EXIT = 0x20026, EBADF = 9 };

static u64 call(u64 operation, const void *parameter) {
    register u64 a0 __asm__("a0") = operation;
    register const void *a1 __asm__("a1") = parameter;
    /* The three instructions must be uncompressed and in one page. */
    __asm__ volatile(".balign 16\n.option push\n.option norvc\nslli zero,zero,31\nebreak\nsrai zero,zero,7\n.option pop"
                     : "+r"(a0) : "r"(a1) : "memory");
    return a0;
}

static u64 call3(u64 operation, u64 first, u64 second, u64 third) {
    u64 block[] = {first, second, third};
    return call(operation, block);
}

#define OPEN_FILE(name, mode) call3(OPEN, (u64)name, mode, sizeof name - 1)

static void out(char c) { call(WRITEC, &c); }

int main(void) {
    call(WRITE0, "a string\n");
    u64 console = OPEN_FILE(":tt", MODE_WRITE);
    eq("WRITE leaves nothing unwritten", call3(WRITE, console, (u64)"a buffer\nand more", 9), 0);

    u64 features = OPEN_FILE(":semihosting-features", MODE_READ), bytes = 0;
    eq("length of the features file", call3(FLEN, features, 0, 0), 5);
    eq("it is no terminal", call3(ISTTY, features, 0, 0), 0);
    eq("a read of 8 leaves 3 unread", call3(READ, features, (u64)&bytes, 8), 3);
    eq("SHFB and two features", bytes, 0x0342464853);
    eq("a read at the end reads nothing", call3(READ, features, (u64)&bytes, 8), 8);
    eq("seek", call3(SEEK, features, 4, 0), 0);
    call3(READ, features, (u64)&bytes, 1);
    eq("the byte there", (u8)bytes, 3);
    eq("close", call3(CLOSE, features, 0, 0), 0);
    eq("a second close fails", call3(CLOSE, features, 0, 0), -1);
    eq("with EBADF", call(ERRNO, 0), EBADF);
    eq("the features cannot be written", OPEN_FILE(":semihosting-features", MODE_WRITE), -1);
    eq("a file that does not exist", OPEN_FILE("no/such/file", MODE_READ), -1);

    call3(EXIT_EXTENDED, APPLICATION_EXIT, done(3), 0);
    return 98;
}
