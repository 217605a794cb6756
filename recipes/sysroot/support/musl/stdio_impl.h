// Streams are locked on the host.

#include <stdio.h>

#define FLOCK(stream)
#define FUNLOCK(stream)
#define F_ERR 1

hidden void __getopt_msg(const char *, const char *, const char *, size_t);
