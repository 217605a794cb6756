// What host.c offers to the programs here, which are compiled for NVPTX.

void report(const char *check, int line);
#define CHECK(condition) ((condition) ? (void)0 : report(#condition, __LINE__))

// Uniform in [0, 1), from a fixed seed.
double next_random(void);
// How far `result` is from what the host's long double function of this name gives, in units of the last place.
double error_in_ulp(const char *name, double x, double y, double result, int is_float);
void report_error(const char *name, double x, double y, double ulp, double limit);
