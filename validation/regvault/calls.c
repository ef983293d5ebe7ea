// A user's workload for comparing kernels: system calls, pipes, mappings and processes.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    int ends[2];
    char byte = 0;
    if (pipe(ends)) return 1;
    for (int round = 0; round < 2000; round++) {
        char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED || write(ends[1], &byte, 1) != 1 || read(ends[0], page, 1) != 1) return 1;
        munmap(page, 4096);
        if (round % 50 == 0 && (fork() ? wait(NULL) < 0 : (_exit(0), 0))) return 1;
    }
    puts("done");
}
