// Insertions and lookups in an AVL tree that compares through a pointer: recursion and indirect calls.
#include "runtime.h"

enum { KEYS = 500 };
struct node {
    struct node *child[2];
    uint32_t key;
    int height;
};
typedef int comparison(uint32_t a, uint32_t b);

static struct node nodes[KEYS];

void setup(void) {
    for (int i = 0; i < KEYS; i++) nodes[i] = (struct node){.key = random32(), .height = 1};
}

static int ascending(uint32_t a, uint32_t b) { return (a > b) - (a < b); }
static int height(const struct node *node) { return node ? node->height : 0; }
static int lean(const struct node *node) { return height(node->child[1]) - height(node->child[0]); }

__attribute__((noipa)) static struct node *measure(struct node *node) {
    node->height = 1 + height(node->child[lean(node) > 0]);
    return node;
}

// Lifts the child on `side` above its parent.
__attribute__((noipa)) static struct node *rotate(struct node *node, int side) {
    struct node *child = node->child[side];
    node->child[side] = child->child[!side];
    child->child[!side] = measure(node);
    return measure(child);
}

__attribute__((noipa)) static struct node *insert(struct node *node, struct node *added, comparison *compare) {
    if (!node) return added;
    int side = compare(added->key, node->key) > 0, heavy = side ? 1 : -1;
    node->child[side] = insert(node->child[side], added, compare);
    if (lean(node) != 2 * heavy) return measure(node);
    if (lean(node->child[side]) == -heavy) node->child[side] = rotate(node->child[side], !side);
    return rotate(node, side);
}

__attribute__((noipa)) static int depth_of(const struct node *node, uint32_t key, comparison *compare) {
    check(node != NULL);
    int order = compare(key, node->key);
    return order ? 1 + depth_of(node->child[order > 0], key, compare) : 0;
}

uint64_t run(void) {
    struct node *root = NULL;
    for (int i = 0; i < KEYS; i++) root = insert(root, &nodes[i], ascending);
    uint64_t sum = 0;
    for (int i = 0; i < KEYS; i++) sum = mix(sum, depth_of(root, nodes[i].key, ascending));
    return sum;
}
