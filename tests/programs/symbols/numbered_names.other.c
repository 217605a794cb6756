#define EIGHT(f, tens) f(tens##1) f(tens##2) f(tens##3) f(tens##4) f(tens##5) f(tens##6) f(tens##7) f(tens##8)
#define EACH(f) EIGHT(f, ) EIGHT(f, 1) EIGHT(f, 2) EIGHT(f, 3)
#define DECLARE(number) int part##number(void);
#define CALL(number) +part##number()
#define DEFINE(number) int part##number(void) { return number; }

EACH(DECLARE)
int part(void) { return EACH(CALL); }
EACH(DEFINE)
