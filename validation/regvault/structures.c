// Protected structures are initialised, copied and passed around in every way that C has. Each line of output must match the
// plain build's.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __rand__
#define __rand__
#endif
#define APART __attribute__((noinline))
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))

typedef int (*operation)(int);
typedef struct { uint32_t value; } user;
typedef struct { uint32_t bits[2]; } rights;

static int twice(int x) { return 2 * x; }
static int square(int x) { return x * x; }
static int negate(int x) { return -x; }

struct account {
    char tag;
    int32_t id __rand__;
    uint64_t key __rand__;
    const char *name __rand__;
    operation apply;
    bool is_open __rand__;
    int8_t small __rand__;
    user owner __rand__;
    rights may __rand__;
    double balance __rand__;
    int last;
};
struct bank { int count; struct account accounts[2]; operation table[2][2]; struct { operation nameless; }; };
struct small { operation apply; };
struct pair { int key __rand__; operation apply; };
struct message { operation handle; size_t length; char text[]; };

static struct account first = {'a', -7, 0x1122334455667788, "first", twice, true, -3, {5}, {{1, 2}}, 2.5, 9}, untouched;
static const struct account constant = {.key = 42, .apply = square, .name = "constant"};
static const struct account *const known = &constant;
const operation table[] = {twice, square, negate, NULL};
operation global = negate, unset;
struct bank bank = {1, {[1] = {.id = 4, .apply = negate}}, {{twice}, {square, negate}}, {twice}};

static int call(operation f, int x) { return f ? f(x) : -1; }

APART static void show(const char *what, const struct account *it) {
    printf("%s: %d %d %llx %s %d %d %d %u %u %u %g %d\n", what, it->tag, it->id, (unsigned long long)it->key, it->name ? it->name : "-",
           call(it->apply, 5), it->is_open, it->small, it->owner.value, it->may.bits[0], it->may.bits[1], it->balance, it->last);
}

APART static struct account changed(struct account it, int by) {
    it.id += by, it.apply = square;
    return it;
}

APART static struct small wrap(operation f) { return (struct small){f}; }
APART static void set(operation *place, operation f) { *place = f; }
APART static int through(operation f) { return set(&f, f == twice ? square : twice), f(3); }
APART static int from_array(const operation all[], int index) { return all[index](6) + (*(all + 1))(2); }

// These parameters are pointers, whatever they look like.
APART static int disguised(struct pair pairs[2], operation all[2], int plain(int)) {
    __typeof__(all) more = all;
    typedef char room[pairs->key];
    pairs = pairs + 1, more++;
    return (all + 1)[1](3) + more[0](5) + pairs[0].apply(plain(1)) + sizeof(room) + sizeof(char[pairs->key]);
}

APART static int variadic(int count, ...) {
    va_list list;
    int sum = 0;
    va_start(list, count);
    while (count--) {
        struct pair it = va_arg(list, struct pair);
        sum += it.apply(it.key) + va_arg(list, operation)(1);
    }
    va_end(list);
    return sum;
}

APART static long many(int a, int b, int c, int d, int e, int f, int g, int h, int i, struct account it) {
    return a + b + c + d + e + f + g + h + it.apply(i) + (long)it.key;
}

static int counter(void) {
    static struct pair state = {10, negate};
    static const struct small fixed = {twice};
    return fixed.apply(state.apply(state.key++));
}

static void statics(void) {
    show("first", &first), show("untouched", &untouched), show("constant", &constant), show("known", known);
    show("in an array", &bank.accounts[1]);
    for (const operation *f = table; *f; f++) printf("%d ", (*f)(7));
    printf("%d %d %d %d %d %d\n", table[1](3), global(1), !unset, bank.table[1][1](2), !bank.table[0][1], bank.nameless(8));
    counter();
    printf("%d\n", counter());
}

static void operators(void) {
    struct account it = first, *p = &it;
    int before = p->id++, after = ++p->id;
    it.key <<= 4, it.key ^= it.id, it.small -= 126, it.is_open = 256, it.balance *= 3, it.name += 2;
    it.owner.value = 77, it.may.bits[before & 1] |= 0xf0, it.may.bits[0]--;
    show("operators", p);
    it.owner = (user){first.owner.value + 1}, it.may = first.may, it.last = it.id = it.small = 300 + after, it.name = 0;
    ONCE(it.key) = ONCE(first.key) + 1;
    *(void **)&it.apply = (void *)negate;
    show("chains", p);
    printf("%d %d %d %d\n", before, after, (it.apply ?: twice)(4), (int)sizeof it.key);
}

static void copies(void) {
    struct account a = first, b = a, c, d = {0}, e = changed(constant, 3);
    c = d = b;
    c = *&c;
    show("initialised", &b), show("assigned", &c), show("returned", &e);
    c = a.id < 0 ? e : b, d = (struct account){.id = a.id, .apply = a.apply};
    show("chosen", &c), show("literal", &d), show("in place", &(struct account){.key = 5, .apply = negate});
    struct bank local = {2, {a, changed(a, 1)}, .nameless = square}, other = local;
    show("listed", &other.accounts[0]), show("listed", &other.accounts[1]);
    for (struct small each = wrap(twice); each.apply; each = wrap(each.apply == twice ? square : NULL)) printf("%d ", each.apply(5));
    printf("%d %d %d %d\n", wrap(negate).apply(2), changed(a, 10).id, changed(a, 0).may.bits[1], other.nameless(9));
    operation locals[3] = {negate, twice}, lone = twice;
    set(&lone, square), set(&locals[2], lone);
    printf("%d %d %d %d\n", lone(4), locals[2](5), through(twice), from_array(locals, 0));
    printf("%d\n", disguised((struct pair[]){{3, twice}, {9, square}}, locals, twice));
    printf("%d %ld\n", variadic(2, (struct pair){3, square}, twice, (struct pair){4, negate}, negate), many(1, 2, 3, 4, 5, 6, 7, 8, 9, e));
}

static int by_key(const void *left, const void *right) { return ((const struct pair *)left)->key - ((const struct pair *)right)->key; }

static void bytes(int count) {
    struct account copy, *zeroed = calloc(count, sizeof *zeroed);
    show("calloc", &zeroed[count - 1]);
    show("memcpy", memcpy(&copy, &constant, sizeof copy));
    memcpy(&copy, &first, offsetof(struct account, apply));
    show("a part", &copy);
    memset(&copy, 0, sizeof copy);
    show("memset", &copy);
    struct pair *pairs = NULL;
    for (int i = 0; i < 40 * count; i++) {
        pairs = realloc(pairs, (i + 1) * sizeof *pairs);
        pairs[i] = (struct pair){i * 37 % 11, table[i % 3]};
        if (i % 8 == 0 && !malloc(16)) abort();
    }
    void *untyped = pairs;
    pairs = realloc(untyped, 4000 * sizeof *pairs);
    memmove(pairs + 1, pairs, count * sizeof *pairs);
    qsort(pairs, 40 * count, sizeof *pairs, by_key);
    unsigned sum = 0;
    for (int i = 0; i < 40 * count; i++) sum = sum * 31 + pairs[i].apply(pairs[i].key);
    struct pair wanted = {7, NULL}, *found = bsearch(&wanted, pairs, 40 * count, sizeof wanted, by_key);
    struct message *message = malloc(sizeof *message + 24), *again = malloc(sizeof *again + 24);
    message->handle = square, message->length = 24, strcpy(message->text, "twenty-three characters");
    memcpy(again, message, sizeof *message + message->length);
    printf("%u %d %d %s\n", sum, found->key, again->handle(6), again->text);
    free(pairs), free(zeroed);
}

static jmp_buf back;
static volatile sig_atomic_t caught;
static void handler(int signal) { caught = signal; }
static void *thread(void *it) { return (void *)(long)((struct account *)it)->apply(21); }
APART static void leave(void) { longjmp(back, 1); }

// The library's structures and unions hold plaintext.
static void neighbours(void) {
    struct sigaction action = {.sa_handler = handler};
    union { operation f; void *pointer; } either = {twice};
    pthread_t other;
    void *result;
    volatile uint64_t kept = first.key;
    sigaction(SIGUSR1, &action, NULL), raise(SIGUSR1);
    pthread_create(&other, NULL, thread, &first), pthread_join(other, &result);
    if (!setjmp(back)) kept += first.id, leave();
    printf("%d %d %ld %llx\n", caught, either.pointer == (void *)twice, (long)result, (unsigned long long)kept);
}

int main(int count, char **arguments) {
    (void)arguments;
    statics(), operators(), copies(), bytes(count + 2), neighbours();
}
