#pragma once

// A variable of which each thread has its own, and which starts as zero. Where clang refuses the keyword, the build of
// the sysroot goes by this section.
#if __has_feature(cxx_thread_local)
#define PER_THREAD thread_local
#else
#define PER_THREAD [[gnu::section(".tbss")]]
#endif
