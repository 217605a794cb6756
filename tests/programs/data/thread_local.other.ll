; clang refuses thread-local variables in C for a GPU; other front ends emit them.
@position = internal thread_local global i32 100

define i32 @advance(i32 %step) noinline {
  %own = call ptr @llvm.threadlocal.address.p0(ptr @position)
  %before = load i32, ptr %own
  %after = add i32 %before, %step
  store i32 %after, ptr %own
  ret i32 %after
}
