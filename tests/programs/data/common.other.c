int samples[100], count = 100;

int measure(void) {
  for (int i = 0; i < count; i++) samples[i] = 3 * i;
  return samples[99];
}
