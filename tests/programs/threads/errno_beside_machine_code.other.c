#include <stdlib.h>

[[clang::nvptx_kernel]] void parse(const char *text, long *number) { *number = strtol(text, NULL, 10); }
