const char *character_format(void) { return "%c"; }
const char *line_format(void) { return "%s\n"; }
int is_terminator(char c) { return !c; }
int means_equal(int order) { return !order; }
