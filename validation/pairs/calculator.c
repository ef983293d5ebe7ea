// A recursive-descent calculator: many short functions, nested deeper than the return-address stack.
#include "runtime.h"

enum { EXPRESSIONS = 60, DEPTH = 5 };
static char text[EXPRESSIONS * 256];
static const char *next;

static char *write_expression(char *to, int depth) {
    uint32_t r = random32();
    if (depth == 0 || r % 8 == 0) {
        for (uint32_t number = 1 + (r >> 8) % 300; number; number /= 10) *to++ = '0' + number % 10;
        return to;
    }
    if (r & 8) *to++ = '(';
    to = write_expression(to, depth - 1);
    *to++ = "+-*+"[r >> 4 & 3];
    to = write_expression(to, depth - 1);
    if (r & 8) *to++ = ')';
    return to;
}

void setup(void) {
    char *to = text;
    for (int i = 0; i < EXPRESSIONS; i++) {
        to = write_expression(to, DEPTH);
        *to++ = ';';
    }
}

static uint64_t expression(void);

__attribute__((noipa)) static int accept(char wanted) {
    if (*next != wanted) return 0;
    next++;
    return 1;
}

__attribute__((noipa)) static uint64_t number(void) {
    uint64_t value = 0;
    while (*next >= '0' && *next <= '9') value = 10 * value + *next++ - '0';
    return value;
}

__attribute__((noipa)) static uint64_t factor(void) {
    if (!accept('(')) return number();
    uint64_t value = expression();
    check(accept(')'));
    return value;
}

__attribute__((noipa)) static uint64_t term(void) {
    uint64_t value = factor();
    while (accept('*')) value *= factor();
    return value;
}

__attribute__((noipa)) static uint64_t expression(void) {
    for (uint64_t value = term();;) {
        if (accept('+')) value += term();
        else if (accept('-')) value -= term();
        else return value;
    }
}

uint64_t run(void) {
    uint64_t sum = 0;
    for (next = text; *next; check(accept(';'))) sum = mix(sum, expression());
    return sum;
}
