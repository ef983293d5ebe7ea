// Each macro gives the owner `guard` a known number of instructions. It is built as a program, and as a library with a caller.
#include "tollgate.h"

#ifndef CALLER
TOLLGATE_IN(empty) void whole(void) { __asm__ volatile("nop\nnop"); }
TOLLGATE_OWN_GROUP(empty, "guard/whole");

void work(void) {
    for (int round = 0; round < 100; round++) {
        __asm__ volatile("nop\n" TOLLGATE_OWNED("guard/one", "nop") "nop");
        whole();
    }
}
#endif

#ifndef LIBRARY
void work(void);
int main(void) { work(); }
#endif
