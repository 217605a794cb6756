@on_read = weak alias i32 (), ptr @unhandled
@on_write = weak alias i32 (), ptr @unhandled

define internal i32 @unhandled() {
  ret i32 404
}
