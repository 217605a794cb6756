// dynamic_cast goes down and across a hierarchy, and typeid names the real type.
// prints: 4 null 6Hybrid
#include <cstdio>
#include <typeinfo>

struct Boat { virtual ~Boat() = default; };
struct Car { virtual ~Car() = default; int wheels = 4; };
struct Hybrid : Boat, Car {};
struct Ferry : Boat {};

int main() {
  Hybrid vehicle;
  Boat *volatile unknown = &vehicle;
  Boat *boat = unknown;
  const char *ferry = dynamic_cast<Ferry *>(boat) ? "ferry" : "null";
  std::printf("%d %s %s\n", dynamic_cast<Car *>(boat)->wheels, ferry, typeid(*boat).name());
}
