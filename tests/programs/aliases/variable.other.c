int balance = 3;
extern int credit __attribute__((alias("balance")));
void deposit(int amount) { balance += amount; }
