/* What rewritten code calls. It goes before preprocessed text, so it has no directives: `runtime.rs` fills in the capitals. */
typedef unsigned long __regvault_long;
typedef unsigned long __attribute__((may_alias)) __regvault_word;
enum { __regvault_code, __regvault_pointer, __regvault_32, __regvault_64 };
struct __regvault_static { const volatile void *word; __regvault_long count, stride, form; };

/* This part is repeated for each FORM, so that even unoptimised code has no tests of that. */
INLINE __regvault_long __regvault_loadFORM(const volatile void *address) {
    __regvault_long tweak = (__regvault_long)address, value = *(SOURCE __regvault_word *)address, low;
    if (FORM < __regvault_32) { if (value) CRYPT(decrypt KEY 0 7); } else CRYPT(decrypt KEY 0 3);
    if (FORM == __regvault_64) {
        low = value, tweak += 8, value = ((SOURCE __regvault_word *)address)[1];
        CRYPT(decrypt KEY 4 7);
        value |= low;
    }
    return value;
}

INLINE void __regvault_storeFORM(const volatile void *address, __regvault_long plaintext) {
    __regvault_long tweak = (__regvault_long)address, value = plaintext;
    if (FORM < __regvault_32) { if (value) CRYPT(encrypt KEY 0 7); } else CRYPT(encrypt KEY 0 3);
    *(TARGET __regvault_word *)address = value;
    if (FORM == __regvault_64) {
        value = plaintext, tweak += 8;
        CRYPT(encrypt KEY 4 7);
        ((TARGET __regvault_word *)address)[1] = value;
    }
}

/* A copy may hold fields that were never set, so nothing is checked. A changed word stays wrong, and fails when it is loaded. */
INLINE void __regvault_move_wordFORM(__regvault_word *word, __regvault_long tweak, __regvault_long to) {
    __regvault_long value = *word;
    if (FORM < __regvault_32 && !value) return;
    CRYPT(decrypt KEY 0 7);
    tweak = to;
    CRYPT(encrypt KEY 0 7);
    *word = value;
}

INLINE void __regvault_moveFORM(void *address, __regvault_long from, __regvault_long to) {
    __regvault_move_wordFORM(address, from, to);
    if (FORM == __regvault_64) __regvault_move_wordFORM((__regvault_word *)address + 1, from + 8, to + 8);
}

/* From plaintext to ciphertext in place, and back from a loose value. */
INLINE void __regvault_sealFORM(void *address, __regvault_long from, __regvault_long to) {
    __regvault_storeFORM(address, *(__regvault_word *)address);
}

INLINE void __regvault_openFORM(void *address, __regvault_long tweak, __regvault_long to) {
    __regvault_long *word = address, value = *(__regvault_word *)word, low;
    if (FORM >= __regvault_32 || value) CRYPT(decrypt KEY 0 7);
    if (FORM == __regvault_64) {
        low = value, tweak += 8, value = ((__regvault_word *)word)[1];
        CRYPT(decrypt KEY 0 7);
        value |= low;
    }
    *(__regvault_word *)word = value;
}
/* The repeated part ends. */

/* The compiler believes that a constant object still holds its initialiser. */
INLINE void *__regvault_hide(const volatile void *address) {
    if (HAS_CONSTANTS) __asm__("" : "+r"(address));
    return (void *)address;
}

/* `qsort` moves elements while it compares them. So it sorts their addresses, and they move afterwards. */
struct __regvault_item { char *element; int (*compare)(const void *, const void *); };

static __inline__ int __regvault_compare(const void *left, const void *right) {
    const struct __regvault_item *first = left, *second = right;
    return first->compare(first->element, second->element);
}

static __inline__ void __regvault_sort(void (*sort)(), void (*move)(const volatile void *, __regvault_long, __regvault_long),
                                       void *array, __regvault_long count, __regvault_long size, void *compare) {
    struct __regvault_item *items;
    char *base = array, *copy;
    __regvault_long i;
    if (count < 2) return;
    if (!(items = __builtin_malloc(count * (sizeof *items + size)))) __builtin_trap();
    for (i = 0; i < count; i++) items[i].element = base + i * size, items[i].compare = compare;
    ((void (*)(void *, __regvault_long, __regvault_long, void *))sort)(items, count, sizeof *items, __regvault_compare);
    copy = __builtin_memcpy(items + count, base, count * size);
    for (i = 0; i < count; i++) {
        __builtin_memcpy(base + i * size, copy + (items[i].element - base), size);
        move(base + i * size, (__regvault_long)items[i].element, (__regvault_long)(base + i * size));
    }
    __builtin_free(items);
}

/* A kernel has its own form of the rest. */
extern struct __regvault_static __start_regvault_statics[] __attribute__((weak, visibility("hidden")));
extern struct __regvault_static __stop_regvault_statics[] __attribute__((weak, visibility("hidden")));
__attribute__((weak, visibility("hidden"))) char __regvault_has_started;

/* The halves of a 64-bit field are joined with an OR. The report of the trap gives this name. */
static __attribute__((noinline)) void regvault_data_needs_a_fill_of_0(void) {
    __regvault_long value = 0, tweak = 0;
    CRYPT(encrypt data 0 3);
    CRYPT(decrypt data 0 3);
    if (value) __builtin_trap();
}

/* Every unit has one, and the first to run serves the whole program or library. */
static __attribute__((constructor(1))) void __regvault_start(void) {
    struct __regvault_static *run;
    __regvault_long i;
    if (HAS_HALVES) regvault_data_needs_a_fill_of_0();
    if (__regvault_has_started) return;
    __regvault_has_started = 1;
    for (run = __start_regvault_statics; run != __stop_regvault_statics; run++)
        for (i = 0; i < run->count; i++) {
            char *word = (char *)run->word + i * run->stride;
            if (run->form == 0) __regvault_seal0(word, 0, 0);
            if (run->form == 1) __regvault_seal1(word, 0, 0);
            if (run->form == 2) __regvault_seal2(word, 0, 0);
            if (run->form == 3) __regvault_seal3(word, 0, 0);
        }
}
