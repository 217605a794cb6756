; A variable-length array, which clang refuses in C for NVPTX.
declare i32 @sum_of_squares(ptr, i32)

define i32 @squares_in_array(i32 %count) noinline {
  %top = call ptr @llvm.stacksave.p0()
  %cells = alloca i32, i32 %count
  %sum = call i32 @sum_of_squares(ptr %cells, i32 %count)
  call void @llvm.stackrestore.p0(ptr %top)
  ret i32 %sum
}
