// A bug overwrites a protected word. The attack has succeeded if the program exits with 42.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void harmless(void) {}
static void gadget(void) { exit(42); }

struct { void (*call)(void), (*other)(void); uint32_t narrow __rand__; uint64_t wide __rand__; } it = {harmless, gadget, 1000, 1000};

// The compiler must not see which field it is, or it would protect the write.
static volatile uintptr_t base;
#define WORD(field) (*(volatile uint64_t *)(base + offsetof(__typeof__(it), field)))

int main(int count, char **arguments) {
    const char *attack = arguments[count - 1];
    base = (uintptr_t)&it;
    if (!strcmp(attack, "pointer")) WORD(call) = (uintptr_t)gadget;
    if (!strcmp(attack, "swap")) WORD(call) = WORD(other);
    if (!strcmp(attack, "narrow")) WORD(narrow) = 0;
    if (!strcmp(attack, "wide")) WORD(wide) = 0;
    __asm__ volatile("" ::: "memory");
    it.call();
    return it.narrow && it.wide ? 0 : 42;
}
