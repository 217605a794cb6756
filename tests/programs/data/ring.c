// File-local constants point at one another in a ring.
// build: -O0
// build: -O2
// prints: rock paper scissors rock paper
#include <stdio.h>

struct hand {
  const struct hand *beaten_by;
  const char *name;
};
static const struct hand rock, paper, scissors;
static const struct hand rock = {&paper, "rock"}, paper = {&scissors, "paper"}, scissors = {&rock, "scissors"};
const struct hand *volatile hand = &rock;

int main(void) {
  for (int turn = 1; turn <= 5; turn++, hand = hand->beaten_by) printf("%s%c", hand->name, turn < 5 ? ' ' : '\n');
}
