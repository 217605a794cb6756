// What host.c offers to the programs here, which are compiled for NVPTX.

void report(const char *check, int line);
#define CHECK(condition) ((condition) ? (void)0 : report(#condition, __LINE__))

// Uniform in [0, 1), from a fixed seed.
double next_random(void);
