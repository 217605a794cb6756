# Its probes must all get true answers.
AC_INIT([sample], [1])
AC_PROG_CC
AC_C_BIGENDIAN([AC_MSG_ERROR([big-endian])], [:], , [:])
AC_CHECK_FUNCS([printf sin memcpy], [], [AC_MSG_ERROR([not found])])
AC_CHECK_FUNCS([epoll_wait], [AC_MSG_ERROR([found])])
AC_CHECK_LIB([m], [tanh], [], [AC_MSG_ERROR([not found])])
AC_FUNC_MEMCMP
AS_IF([test "$ac_cv_func_memcmp_working" != yes], [AC_MSG_ERROR([memcmp is taken for broken])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
