// Constructors run by priority and then in link order, never by name; destructors run in reverse.
// with: order.other.c -DNAME=walnut -DPRIORITY=2000
// with: order.other.c -DNAME=apple -DPRIORITY=40000
// with: order.other.c -DNAME=lemon -DPRIORITY=300
// prints: up 300
// prints: up 2000
// prints: up 40000
// prints: up walnut
// prints: up apple
// prints: up lemon
// prints: down lemon
// prints: down apple
// prints: down walnut
// prints: down 40000
// prints: down 2000
// prints: down 300
int main(void) {}
