/* The workload of `simulate reproduce regvault`. Each loop is like one of UnixBench's system tests, and is a region with its
 * place in the table as its number. Then each argument is run as a command of lmbench's. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "m5ops.h"
#include "selinux.h"

static char buffer[4096];

static long check(long result) {
    if (result < 0) err(1, "a system call");
    return result;
}

static void await(int child) {
    int status;
    if (waitpid(check(child), &status, 0) < 0 || status) errx(1, "a child has failed");
}

static void system_calls(int rounds, int size) {
    (void)size;
    while (rounds--) close(check(dup(0))), syscall(SYS_getpid), getuid(), umask(022);
}

static void pipe_throughput(int rounds, int size) {
    int ends[2];
    check(pipe(ends));
    while (rounds--) check(write(ends[1], buffer, size)), check(read(ends[0], buffer, size));
    close(ends[0]), close(ends[1]);
}

static void context_switches(int rounds, int size) {
    int there[2], back[2];
    check(pipe(there)), check(pipe(back));
    int child = fork();
    for (int round = 0; round < rounds; round++) {
        if (child) check(write(there[1], buffer, size)), check(read(back[0], buffer, size));
        else check(read(there[0], buffer, size)), check(write(back[1], buffer, size));
    }
    if (!child) _exit(0);
    await(child), close(there[0]), close(there[1]), close(back[0]), close(back[1]);
}

static void process_creation(int rounds, int size) {
    (void)size;
    while (rounds--) {
        int child = fork();
        if (!child) _exit(0);
        await(child);
    }
}

static void execute_again(int rounds) {
    char left[16];
    snprintf(left, sizeof left, "%d", rounds - 1);
    if (rounds) check(execl("/proc/self/exe", "again", left, NULL));
    _exit(0);
}

static void executions(int rounds, int size) {
    (void)size;
    int child = fork();
    if (!child) execute_again(rounds);
    await(child);
}

static void file_copy(int rounds, int size) {
    enum { BLOCKS = 64 };
    int from = check(open("/tmp/from", O_RDWR | O_CREAT, 0600)), to = check(open("/tmp/to", O_RDWR | O_CREAT, 0600));
    if (lseek(from, 0, SEEK_END) < BLOCKS * size)
        for (int block = 0; block < BLOCKS; block++) check(write(from, buffer, size));
    for (int round = 0; round < rounds; round++) {
        if (round % BLOCKS == 0) lseek(from, 0, SEEK_SET), lseek(to, 0, SEEK_SET);
        check(write(to, buffer, check(read(from, buffer, size))));
    }
    close(from), close(to);
}

static const struct { const char *name; void (*loop)(int, int); int rounds, size; } loops[] = {
    {"system calls", system_calls, 1000, 0},        {"pipe throughput", pipe_throughput, 500, 512},
    {"context switches", context_switches, 250, 8}, {"process creation", process_creation, 20, 0},
    {"execl", executions, 10, 0},                   {"file copy 256", file_copy, 512, 256},
    {"file copy 1024", file_copy, 512, 1024},       {"file copy 4096", file_copy, 256, 4096},
};

int main(int count, char **arguments) {
    if (!strcmp(arguments[0], "again")) execute_again(atoi(arguments[1]));
    enforce_policy();
    for (unsigned i = 0; i < sizeof loops / sizeof *loops; i++) {
        /* The first pass warms the caches and makes the files. */
        loops[i].loop(loops[i].rounds / 4, loops[i].size);
        m5_work_begin(i, 0);
        loops[i].loop(loops[i].rounds, loops[i].size);
        m5_work_end(i, 0);
        dprintf(1, "loop: %d %s\n", loops[i].rounds, loops[i].name);
    }
    for (int i = 1; i < count; i++) {
        char *words[16] = {0}, **next = words;
        dprintf(1, "command: %s\n", arguments[i]);
        while (next < words + 15 && (*next = strsep(&arguments[i], " "))) next++;
        int child = fork();
        if (!child) dup2(1, 2), check(execvp(words[0], words));
        await(child);
    }
}
