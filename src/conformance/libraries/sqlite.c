// SQLite with a database in memory, and no operating system.

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

static const char QUERIES[] =
    "create table parts(id integer primary key, kind text, weight real);"
    "with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 200)"
    "  insert into parts select n, printf('kind %d', n * n % 7), n / 8.0 from numbers;"
    "create index by_kind on parts(kind);"
    "begin; delete from parts where id > 100; rollback;"
    "update parts set weight = weight * 2 where kind like '%4';"
    "select kind, count(*), sum(weight), round(sqrt(avg(weight)), 6) from parts group by kind order by 3 desc;"
    "select id, rank() over (order by weight desc) from parts where id % 50 = 0;"
    "select json_extract('{\"a\": [1, 2.5]}', '$.a[1]'), date('2024-02-28', '+2 days'), upper('gpu'), hex(-1);"
    "pragma integrity_check;";

static int refuse_to_open(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags, int *granted) {
  return SQLITE_CANTOPEN;
}

static int give_zeros(sqlite3_vfs *system, int size, char *bytes) { return memset(bytes, 0, size), size; }

int sqlite3_os_init(void) {
  static sqlite3_vfs system = {
      .iVersion = 1, .mxPathname = 64, .zName = "none", .xOpen = refuse_to_open, .xRandomness = give_zeros};
  return sqlite3_vfs_register(&system, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int column = 0; column < columns; column++)
    printf("%s%c", values[column], column + 1 < columns ? '|' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, QUERIES, print_row, NULL, NULL))
    return puts(sqlite3_errmsg(database)), 1;
  return sqlite3_close(database);
}
