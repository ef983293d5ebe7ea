/* The guest of checkpoint-1-kernel.bin: an RV64 `Image` over SBI. It is saved with a written sector and a timer set. */
#include "m5ops.h"

__asm__(".global _start\n_start: j 1f\n.balign 8\n.quad 0x200000, 0x10000, 0, 2, 0\n"
        ".ascii \"RISCV\\0\\0\\0RSC\\5\\0\\0\\0\\0\"\n1: li sp, 0x80210000\nj kernel");

static struct { long address; int length; short flags, next; } table[4];
static volatile short offered[8], used[20];
static long header[2];
static char sector[512] = "written\n", back[512], status;
static volatile int *const virtio = (int *)0x10001000;

static void sbi(long extension, long argument) {
    register long a0 __asm__("a0") = argument, a1 __asm__("a1") = 0, a7 __asm__("a7") = extension;
    __asm__ volatile("ecall" : "+r"(a0), "+r"(a1) : "r"(a7) : "memory");
}

static void transfer(int writes, char *data) {
    header[0] = writes;
    table[0] = (typeof(*table)){(long)header, 16, 1, 1};
    table[1] = (typeof(*table)){(long)data, 512, writes ? 1 : 3, 2};
    table[2] = (typeof(*table)){(long)&status, 1, 2, 0};
    offered[1]++;
    __asm__ volatile("fence" ::: "memory");
    virtio[0x50 / 4] = 0;
    while (used[1] != offered[1]) continue;
}

void kernel(void) {
    virtio[0x38 / 4] = 4, virtio[0x80 / 4] = (long)table, virtio[0x90 / 4] = (long)offered;
    virtio[0xa0 / 4] = (long)used, virtio[0x44 / 4] = 1, virtio[0x70 / 4] = 15;
    transfer(1, sector);
    sbi(0, 50000);

    m5_checkpoint(0, 0);

    __asm__ volatile("csrs sie, %0\nwfi" ::"r"(32));
    transfer(0, back);
    for (volatile char *next = back; *next; next++) sbi(1, *next);
    sbi(8, 0);
}
