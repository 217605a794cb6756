// A caller's registers survive libc's vprintf, which has a name that ptxas knows.
// build: -O0
// build: -O1
// build: -O0 -fno-lto
// prints: 5 6
// prints: Fri Jan  1 00:00:00 1971
#include <stdio.h>
#include <time.h>

int main(void) {
  printf("%d ", 5);
  printf("%d\n", 6);
  char text[26];
  fputs(ctime_r(&(time_t){365 * 24 * 60 * 60}, text), stdout);
}
