// An object that is passed by value is the very one that its caller destroys, through any kind of call.
// build: -O0
// build: -O2
// build: -O2 -fno-lto
// prints: 5 here
// prints: 3 a string too long for its own buffer
// prints: 12 6
// prints: 1 2 7
#include <complex>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>

struct Anchored {
  const Anchored *self = this;
  Anchored() = default;
  Anchored(const Anchored &) {}
};

struct Plain {
  int first, second;
};

std::unique_ptr<int> kept;

[[gnu::noinline]] void keep(std::unique_ptr<int> number) { kept = std::move(number); }
[[gnu::noinline]] const char *place(Anchored object) { return object.self == &object ? "here" : "elsewhere"; }

struct Sink {
  std::string text;
  virtual int take(std::map<int, int> squares, std::string given) {
    text = std::move(given);
    squares[3] = 9;
    return std::distance(squares.begin(), squares.end());
  }
};

int apply(std::function<int(int)> function, int argument) { return function(argument); }
[[gnu::noinline]] int change(Plain copy) { return copy.first += 6; }

int main() {
  keep(std::make_unique<int>(5));
  std::printf("%d %s\n", *kept, place(Anchored()));
  Sink sink, *volatile unknown = &sink;
  int count = unknown->take({{1, 1}, {2, 4}}, "a string too long for its own buffer");
  std::printf("%d %s\n", count, sink.text.c_str());
  int (*volatile through_pointer)(std::function<int(int)>, int) = apply;
  auto half = [](std::complex<double> z) { return int(z.real() / 2); };
  std::printf("%d %d\n", through_pointer([count](int x) { return x * count; }, 4), half({12, 1}));
  Plain plain = {1, 2};
  int changed = change(plain);
  std::printf("%d %d %d\n", plain.first, plain.second, changed);
}
