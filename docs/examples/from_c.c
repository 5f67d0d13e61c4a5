// The C interface, in C99. It needs no header or library of CUDA's.

#include <millpond/millpond.h>

#include <stdio.h>
#include <stdlib.h>

static void check(millpond_status status) {
  if (status == MILLPOND_SUCCESS) return;
  fprintf(stderr, "%s\n", millpond_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  check(millpond_configure("pool(max=80%)"));  // optional

  millpond_leak_check* leaks;
  check(millpond_leak_check_begin(&leaks));

  void* weights;
  check(millpond_malloc(&weights, 64 << 20));

  check(millpond_push_label("step"));
  void* temporary;
  check(millpond_malloc_async(&temporary, 1 << 20, NULL));  // or any cudaStream_t
  check(millpond_free_async(temporary, NULL));
  check(millpond_pop_label());

  millpond_memory_usage usage;
  check(millpond_usage(NULL, &usage));
  printf("%zu bytes live\n", usage.live);

  millpond_stack* staging;
  void* on_host;
  check(millpond_stack_create(&staging, "pool | pinned"));
  check(millpond_stack_malloc(staging, &on_host, 4096, 0));
  check(millpond_free(on_host));
  millpond_stack_release(staging);

  check(millpond_free(weights));
  check(millpond_leak_check_end(leaks));
  check(millpond_trim(NULL));
  return usage.live == 64 << 20 ? EXIT_SUCCESS : EXIT_FAILURE;
}
