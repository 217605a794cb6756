// C and C++ give these different types in bitcode.

struct span {
  int first, last;
#ifdef __cplusplus
  span(int first, int last) : first(first), last(last) {}
#endif
};

struct tagged {
  double value;
  char tag;
#ifdef __cplusplus
  tagged(double value, char tag) : value(value), tag(tag) {}
#endif
};

#ifdef __cplusplus
union word { double real; long whole; };
struct base { long x, y; };
struct derived : base { long z; };
extern "C" {
#else
union word { long whole; double real; };
struct derived { long x, y, z; };
#endif

struct span make_span(void);
struct tagged make_tagged(void);
union word make_word(void);
struct derived make_derived(void);
long add(struct tagged, int, union word, struct derived, int);

#ifdef __cplusplus
}
#endif
