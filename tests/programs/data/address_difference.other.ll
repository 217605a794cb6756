@offset_to_text = constant i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @offset_to_text to i64))
@text = internal constant [7 x i8] c"nearby\00"
