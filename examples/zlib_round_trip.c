// Compresses a text with zlib and restores it. Build zlib with -DZ_SOLO, which leaves allocation to the caller, then:
// gpuroot cc -march=sm_90 -O2 -DZ_SOLO -I zlib examples/zlib_round_trip.c -L zlib -lz -o round_trip
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define LENGTH 20000u

static unsigned char text[LENGTH], packed[2 * LENGTH], restored[LENGTH];

static void *allocate(void *context, unsigned count, unsigned size) { return malloc((size_t)count * size); }
static void release(void *context, void *memory) { free(memory); }

static z_stream stream(unsigned char *in, unsigned in_size, unsigned char *out, unsigned out_size) {
  return (z_stream){.next_in = in, .avail_in = in_size, .next_out = out, .avail_out = out_size,
                    .zalloc = allocate, .zfree = release};
}

int main(void) {
  for (unsigned i = 0; i < LENGTH; i++) text[i] = 'a' + (i * i / 97 + i / 13) % 11;

  z_stream packer = stream(text, sizeof text, packed, sizeof packed);
  if (deflateInit(&packer, 6) != Z_OK || deflate(&packer, Z_FINISH) != Z_STREAM_END) return 1;
  unsigned size = packer.total_out;
  deflateEnd(&packer);
  printf("%u bytes became %u, with CRC %08lx\n", LENGTH, size, crc32(0, packed, size));

  z_stream unpacker = stream(packed, size, restored, sizeof restored);
  if (inflateInit(&unpacker) != Z_OK || inflate(&unpacker, Z_FINISH) != Z_STREAM_END) return 2;
  inflateEnd(&unpacker);
  if (memcmp(text, restored, LENGTH) != 0) return 3;
  puts("restored");
  return 0;
}
