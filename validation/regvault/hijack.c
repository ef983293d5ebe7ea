// Overwrites a return address on the stack, as a buffer overflow would. It exits with 42 if that works.
#include <unistd.h>

#ifdef __aarch64__
#define RETURN_SLOT 1
#else
#define RETURN_SLOT -1
#endif

static void target(void) { _exit(42); }

static __attribute__((noinline)) int victim(void) {
    ((void *volatile *)__builtin_frame_address(0))[RETURN_SLOT] = (void *)target;
    return getpid() == 0;
}

int main(void) { return victim() + 1; }
