#include <millpond/millpond.h>

#include <stdio.h>

int main(void) {
  void* block = NULL;
  if (millpond_configure("pool") || millpond_malloc(&block, 1024) || millpond_free(block)) {
    fprintf(stderr, "%s\n", millpond_last_error());
    return 1;
  }
  return block == NULL;
}
