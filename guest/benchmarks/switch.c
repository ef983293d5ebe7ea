/* Two processes take turns: by passing a byte to and fro, or with an argument only when their time is up. */
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int there[2], back[2], failed = pipe(there) || pipe(back), child = fork();
    for (int round = 0; round < 1000 && count == 1; round++)
        failed |= child ? write(there[1], *arguments, 1) + read(back[0], *arguments, 1) != 2
                        : read(there[0], *arguments, 1) + write(back[1], *arguments, 1) != 2;
    for (volatile int round = 0; round < 1000000 && count > 1; round++) {}
    return child ? failed || wait(NULL) != child : failed;
}
