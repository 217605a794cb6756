int rand(void) { return 4; }
