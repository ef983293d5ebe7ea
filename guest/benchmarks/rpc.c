/* Stands in for libtirpc, which `lat_select` is linked with and calls only for TCP. */
void pmap_set(void) { __builtin_trap(); }
void pmap_unset(void) { __builtin_trap(); }
void pmap_getport(void) { __builtin_trap(); }
