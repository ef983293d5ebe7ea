// Exceptions leave frames without their checks.
#include <cstdio>
#include <stdexcept>

static volatile int sink;

__attribute__((noinline)) static int descend(int depth) {
    if (!depth) throw std::runtime_error("deep");
    int below = descend(depth - 1);
    return sink = below;
}

template <int N> __attribute__((noinline)) int attempt() {
    try {
        return descend(N);
    } catch (const std::exception &) {
        return N;
    }
}

int main() {
    int sum = 0;
    for (int round = 0; round < 10; round++) sum += attempt<3>() + attempt<5>();
    std::printf("%d\n", sum);
}
