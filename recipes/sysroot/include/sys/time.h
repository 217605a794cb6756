#ifndef _GPUROOT_SYS_TIME_H
#define _GPUROOT_SYS_TIME_H

#include <__llvm-libc-common.h>
#include <llvm-libc-types/struct_timeval.h>

__BEGIN_C_DECLS
int gettimeofday(struct timeval *__restrict, void *__restrict) __NOEXCEPT;
__END_C_DECLS

#endif
