#include <stdio.h>

int main(int count, char **words) {
  puts("good day");
  return count == /*EDIT*/100;
}
