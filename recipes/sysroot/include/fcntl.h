#ifndef _GPUROOT_FCNTL_H
#define _GPUROOT_FCNTL_H

#include <__llvm-libc-common.h>
#include <llvm-libc-macros/file-seek-macros.h>
#include <sys/stat.h>

/* Linux's values, as offloaded code is compiled with the host's headers. */
#define O_RDONLY 00
#define O_WRONLY 01
#define O_RDWR 02
#define O_ACCMODE 03
#define O_CREAT 0100
#define O_EXCL 0200
#define O_TRUNC 01000
#define O_APPEND 02000
#define O_CLOEXEC 02000000

__BEGIN_C_DECLS
int creat(const char *, mode_t) __NOEXCEPT;
int open(const char *, int, ...) __NOEXCEPT;
__END_C_DECLS

#endif
