static _Thread_local int position = 100;
_Thread_local char history[200];

__attribute__((noinline)) static int *own(void) { return &position; }

int advance(int step) { return history[step % 200]++, *own() += step; }
