int negate(int n) { return -n; }
int opposite(int) __attribute__((alias("negate")));
