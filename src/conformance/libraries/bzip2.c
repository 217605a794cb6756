// A round trip through libbz2 in memory, and another through a file that is read by its descriptor.

#include <bzlib.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 12000 };
static char text[SIZE + 32], packed[SIZE], restored[SIZE];

int main(void) {
  for (int length = 0, number = 0; length < SIZE; number++)
    length += sprintf(text + length, "%d squared is %d\n", number, number * number);

  unsigned packed_size = sizeof packed, size = sizeof restored, sum = 0;
  if (BZ2_bzBuffToBuffCompress(packed, &packed_size, text, SIZE, 1, 0, 0) != BZ_OK ||
      BZ2_bzBuffToBuffDecompress(restored, &size, packed, packed_size, 0, 0) != BZ_OK)
    return 1;
  for (unsigned index = 0; index < packed_size; index++)
    sum = sum * 31 + (unsigned char)packed[index];
  printf("%u bytes became %u, with checksum %08x\n", size, packed_size, sum);

  BZFILE *file = BZ2_bzopen("squares.bz2", "w1");
  if (memcmp(text, restored, SIZE) || BZ2_bzwrite(file, text, SIZE) != SIZE)
    return 2;
  BZ2_bzclose(file);
  file = BZ2_bzdopen(open("squares.bz2", O_RDONLY), "r");
  printf("%d bytes from the file\n", BZ2_bzread(file, memset(restored, 0, SIZE), SIZE));
  BZ2_bzclose(file);
  return memcmp(text, restored, SIZE) || unlink("squares.bz2");
}
