#ifndef _GPUROOT_UNISTD_H
#define _GPUROOT_UNISTD_H

#include <__llvm-libc-common.h>
#include <llvm-libc-macros/file-seek-macros.h>
#include <llvm-libc-macros/null-macro.h>
#include <sys/types.h>

#define STDIN_FILENO 0
#define STDOUT_FILENO 1
#define STDERR_FILENO 2

#define F_OK 0
#define X_OK 1
#define W_OK 2
#define R_OK 4

__BEGIN_C_DECLS
extern char *optarg;
extern int opterr, optind, optopt;

__attribute__((__noreturn__)) void _exit(int) __NOEXCEPT;
int access(const char *, int) __NOEXCEPT;
int close(int) __NOEXCEPT;
int getentropy(void *, size_t) __NOEXCEPT;
int getopt(int, char *const *, const char *) __NOEXCEPT;
pid_t getpid(void) __NOEXCEPT;
int isatty(int) __NOEXCEPT;
off_t lseek(int, off_t, int) __NOEXCEPT;
ssize_t read(int, void *, size_t) __NOEXCEPT;
unsigned sleep(unsigned) __NOEXCEPT;
int unlink(const char *) __NOEXCEPT;
int usleep(useconds_t) __NOEXCEPT;
ssize_t write(int, const void *, size_t) __NOEXCEPT;
__END_C_DECLS

#endif
