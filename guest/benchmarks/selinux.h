/* Until it has a policy, SELinux allows everything after one look at its state. */
#include <err.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

static void enforce_policy(void) {
    static char policy[1 << 16];
    long length = read(open("/policy", O_RDONLY | O_CLOEXEC), policy, sizeof policy);
    if (mount("selinuxfs", "/sys/fs/selinux", "selinuxfs", 0, NULL)) err(1, "selinuxfs");
    if (write(open("/sys/fs/selinux/load", O_WRONLY | O_CLOEXEC), policy, length) != length) err(1, "the policy");
    if (write(open("/sys/fs/selinux/enforce", O_WRONLY | O_CLOEXEC), "1", 1) != 1) err(1, "enforce");
}
