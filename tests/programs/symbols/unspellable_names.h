extern volatile int with_dot __asm__("page.size"), with_dash __asm__("page-size"), année;
int sum(void) __asm__("page.sum");
