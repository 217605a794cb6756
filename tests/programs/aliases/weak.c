// A weak alias is a default handler: a strong definition replaces it, and leaves its siblings alone.
// with: weak.other.ll
// prints: 17 404
#include <stdio.h>

int on_read(void) { return 17; }
int on_write(void);

int main(void) { printf("%d %d\n", on_read(), on_write()); }
