// A diamond needs thunks, construction vtables and a slot for its pure function.
// build: -O0
// build: -O2
// prints: 48
// prints: writer gone
// prints: stream gone
#include <cstdio>

struct Stream {
  int position = 2;
  virtual int tell() = 0;
  virtual ~Stream() { std::puts("stream gone"); }
};
struct Reader : virtual Stream {
  Reader() { position *= 7; }
  int tell() override { return position; }
};
struct Writer : virtual Stream {
  Writer() { position += 10; }
  ~Writer() override { std::puts("writer gone"); }
};
struct Duplex : Reader, Writer {
  int tell() override { return 2 * Reader::tell(); }
};

int main() {
  Stream *volatile stream = new Duplex;
  std::printf("%d\n", stream->tell());
  delete stream;
}
