/* HTIF: printing a character, the system-call block with its errors, and the exit code. */
#include "check.h"

enum { SYS_WRITE = 64, SYS_EXIT = 93, EBADF = 9, EFAULT = 14, ENOSYS = 38 };
#define PUTCHAR (0x0101UL << 48)

volatile u64 tohost __attribute__((aligned(64))), fromhost __attribute__((aligned(64)));
static volatile u64 block[8] __attribute__((aligned(64)));

static void out(char c) {
    tohost = PUTCHAR | (u8)c;
    while (tohost) {}
}

static u64 system_call(u64 number, u64 first, u64 second, u64 third) {
    block[0] = number, block[1] = first, block[2] = second, block[3] = third;
    __asm__ volatile("fence" ::: "memory");
    /* The low half is enough for an address, and riscv-tests store no more. */
    __asm__ volatile("sw %1,%0" : "=m"(tohost) : "r"(block));
    while (!fromhost) {}
    fromhost = 0;
    return block[0];
}

int main(void) {
    put("a character at a time\n");
    eq("printing leaves fromhost alone", fromhost, 0);
    eq("write returns the length", system_call(SYS_WRITE, 1, (u64)"a buffer\nand more", 9), 9);
    eq("tohost is cleared", tohost, 0);
    eq("an empty write", system_call(SYS_WRITE, 1, (u64)block, 0), 0);
    eq("another descriptor", system_call(SYS_WRITE, 7, (u64)block, 1), -EBADF);
    eq("a wild pointer", system_call(SYS_WRITE, 1, 0x1000, 1), -EFAULT);
    eq("a wild length", system_call(SYS_WRITE, 1, (u64)block, -1), -EFAULT);
    eq("an unknown call", system_call(1234, 0, 0, 0), -ENOSYS);
    system_call(SYS_EXIT, done(5), 0, 0);
    return 98;
}
