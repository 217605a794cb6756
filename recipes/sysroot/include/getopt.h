#ifndef _GPUROOT_GETOPT_H
#define _GPUROOT_GETOPT_H

#include <__llvm-libc-common.h>

#define no_argument 0
#define required_argument 1
#define optional_argument 2

struct option {
  const char *name;
  int has_arg;
  int *flag;
  int val;
};

__BEGIN_C_DECLS
extern char *optarg;
extern int opterr, optind, optopt;

int getopt(int, char *const *, const char *) __NOEXCEPT;
int getopt_long(int, char *const *, const char *, const struct option *, int *) __NOEXCEPT;
int getopt_long_only(int, char *const *, const char *, const struct option *, int *) __NOEXCEPT;
__END_C_DECLS

#endif
