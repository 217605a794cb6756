// A check that fails prints itself, which the expected output does not allow for.

#include <stdio.h>
#include <string.h>

#define CHECK(condition) ((condition) ? 0 : printf("line %d: %s\n", __LINE__, #condition))
#define FAILS(condition, error) CHECK((errno = 0, condition) && errno == error)
#define SAME(left, right) CHECK(!strcmp(left, right))
