// An ordinary picolibc program, whose output and exit status leave through semihosting.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    volatile double two = 2;
    char *text = strdup("semihosting");
    printf("%s %zu %.6f\n", text, strlen(text), sqrt(two));
    free(text);
    return 3;
}
