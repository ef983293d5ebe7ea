// Runs the SQL on standard input, and prints the rows.
#include <stdio.h>

#include "sqlite3.h"

static int print(void *unused, int count, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    static char script[1 << 16];
    sqlite3 *database;
    if (!fread(script, 1, sizeof script - 1, stdin) || sqlite3_open("test.db", &database)) return 2;
    if (sqlite3_exec(database, script, print, NULL, NULL)) return fprintf(stderr, "%s\n", sqlite3_errmsg(database)), 1;
    return sqlite3_close(database);
}
