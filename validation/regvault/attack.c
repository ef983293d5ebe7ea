// Loads the module that stages one attack. The module says if that succeeds, but for the one on SELinux.
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../../guest/benchmarks/selinux.h"

int main(int count, char **arguments) {
    if (count != 3) errx(1, "give the module and its parameter");
    enforce_policy();
    if (!mknod("/tmp/device", S_IFBLK, 0)) errx(1, "the policy is not enforced");
    if (syscall(SYS_finit_module, open(arguments[1], O_RDONLY), arguments[2], 0)) err(1, "the module");
    // This kind of file has not been asked about, so no answer is cached.
    puts(symlink("/", "/tmp/link") ? "the policy holds" : "the attack has succeeded");
}
