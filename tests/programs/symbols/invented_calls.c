// Optimising two files together makes calls to puts, putchar, strlen and bcmp that neither had.
// with: invented_calls.other.c
// prints: #harbour
// prints: 7 1
#include <stdio.h>
#include <string.h>

const char *character_format(void), *line_format(void);
int is_terminator(char), means_equal(int);
char port[] = "harbour", tool[] = "harpoon";
volatile int shared_letters = 3;

int main(void) {
  printf(character_format(), '#');
  printf(line_format(), port);
  size_t length = 0;
  while (!is_terminator(tool[length])) length++;
  printf("%zu %d\n", length, means_equal(memcmp(port, tool, shared_letters)));
}
