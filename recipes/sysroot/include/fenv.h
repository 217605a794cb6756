#ifndef _GPUROOT_FENV_H
#define _GPUROOT_FENV_H

/* A GPU keeps no exception flags, and its instructions fix their own rounding. C17 7.6 allows for that. */

#include <__llvm-libc-common.h>
#include <llvm-libc-types/fenv_t.h>
#include <llvm-libc-types/fexcept_t.h>

#define FE_ALL_EXCEPT 0
#define FE_TONEAREST 0
#define FE_DFL_ENV ((const fenv_t *)-1)

__BEGIN_C_DECLS
int feclearexcept(int) __NOEXCEPT;
int fegetenv(fenv_t *) __NOEXCEPT;
int fegetexceptflag(fexcept_t *, int) __NOEXCEPT;
int fegetround(void) __NOEXCEPT;
int feholdexcept(fenv_t *) __NOEXCEPT;
int feraiseexcept(int) __NOEXCEPT;
int fesetenv(const fenv_t *) __NOEXCEPT;
int fesetexceptflag(const fexcept_t *, int) __NOEXCEPT;
int fesetround(int) __NOEXCEPT;
int fetestexcept(int) __NOEXCEPT;
int feupdateenv(const fenv_t *) __NOEXCEPT;
__END_C_DECLS

#endif
