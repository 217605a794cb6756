#define EIGHT(f, tens) f(tens##1) f(tens##2) f(tens##3) f(tens##4) f(tens##5) f(tens##6) f(tens##7) f(tens##8)
#define EACH(f) EIGHT(f, ) EIGHT(f, 1) EIGHT(f, 2) EIGHT(f, 3)
#define CALL(number) +part##number()
#define DECLARE(number) int part##number(void);

int part(void), sum(void);
EACH(DECLARE)
