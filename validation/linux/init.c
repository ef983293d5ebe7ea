// A static first process: it makes four kinds of work for the kernel, says whether all went well, and powers off.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 1000 };

int main(void) {
    int ends[2], status, bad = mount("proc", "/proc", "proc", 0, 0) || pipe(ends);
    char byte = 'x', *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < ROUNDS; i++) bad |= syscall(SYS_getpid) != 1;
    for (int i = 0; i < ROUNDS; i++) bad |= write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1;
    for (int i = 0; i < ROUNDS / 10; i++) {
        pid_t child = fork();
        if (child == 0) _exit(7);
        bad |= waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 7;
    }
    for (int i = 0; i < ROUNDS; i++) {
        *(volatile char *)page = 1;
        bad |= mprotect(page, 4096, PROT_READ) || mprotect(page, 4096, PROT_READ | PROT_WRITE);
    }
    printf("init: %s\n", bad ? "FAIL" : "PASS");
    fflush(stdout);
    return reboot(RB_POWER_OFF);
}
