#include "numbered_names.h"

#define DEFINE(number) int part##number(void) { return number; }

int part(void) { return 1000; }
EACH(DEFINE)
int sum(void) { return EACH(CALL); }
