#include "c/c_fixture.hpp"
#include "process/own_process.hpp"

#include <sys/wait.h>

namespace millpond::test {
namespace {

TEST_F(c_interface, goes_on_after_a_reset_with_a_new_default_stack) {
  run_in_own_process([] {
    setenv("MILLPOND_RESOURCE", "pool | cuda", 1);
    void* const lost = allocate(1_MiB);
    reset_device();
    void* const fresh = allocate(100);
    write(stream_ref::legacy(), fresh, 100, 1);
    EXPECT_EQ(live_bytes(), 100);
    EXPECT_SUCCESS(millpond_free(fresh));
    if (lost != fresh) {
      EXPECT_SUCCESS(millpond_free(lost));
    }
    EXPECT_THAT(take_faults(), testing::IsEmpty());
  });
}

TEST_F(c_interface, refuses_the_child_of_a_fork) {
  run_in_own_process([] {
    void* const block = allocate(1);
    pid_t const child = fork();
    if (child == 0) {
      void* refused = nullptr;
      _exit(millpond_malloc(&refused, 1) == MILLPOND_ERROR_CUDA &&
                    millpond_free_async(block, nullptr) == MILLPOND_ERROR_CUDA
                ? EXIT_SUCCESS
                : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_SUCCESS(millpond_free(block));
  });
}

TEST_F(c_interface, frees_in_an_exit_handler) {
  run_in_own_process([] {
    static void* block = nullptr;
    std::atexit([] {
      if (millpond_free(block) != MILLPOND_SUCCESS) _exit(EXIT_FAILURE);
    });
    block = allocate(1);
  });
}

}  // namespace
}  // namespace millpond::test
