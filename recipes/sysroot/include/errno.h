#ifndef _GPUROOT_ERRNO_H
#define _GPUROOT_ERRNO_H

#include <__llvm-libc-common.h>
#include <bits/errno.h>

__BEGIN_C_DECLS
int *__llvm_libc_errno(void) __NOEXCEPT;
__END_C_DECLS

#define errno (*__llvm_libc_errno())

#endif
