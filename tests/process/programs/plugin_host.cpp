// Loads a plug-in that uses millpond, forks before its first use, and unloads it under a thread
// that has used it.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <latch>
#include <thread>

namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread exits or loads
void require(bool holds, char const* claim) {
  if (holds) return;
  std::fprintf(stderr, "It is not so that %s.\n", claim);
  std::_Exit(EXIT_FAILURE);
}

class plugin {
 public:
  explicit plugin(char const* file) : handle_{dlopen(file, RTLD_NOW)} {
    require(handle_ != nullptr, "the plug-in loads");
  }
  plugin(plugin const&) = delete;
  plugin& operator=(plugin const&) = delete;
  ~plugin() { require(dlclose(handle_) == 0, "the plug-in unloads"); }

  void use(int value) const {
    auto* const through_device = reinterpret_cast<int (*)(int)>(dlsym(handle_, "through_device"));
    require(through_device(value) == value, "a value comes back from the device");
  }

 private:
  void* handle_;
};

void use_in_child(plugin const& loaded) {
  pid_t const child = fork();
  if (child == 0) {
    loaded.use(1);
    std::exit(EXIT_SUCCESS);
  }
  int status = -1;
  waitpid(child, &status, 0);
  require(status == 0, "a child forked before the first use can allocate");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

int main(int /*argc*/, char** argv) {
  std::latch used{1};
  std::latch unloaded{1};
  std::thread user;
  {
    plugin const loaded{argv[1]};
    use_in_child(loaded);
    user = std::thread{[&] {
      loaded.use(2);
      used.count_down();
      unloaded.wait();
    }};
    used.wait();
  }
  require(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) == nullptr, "dlclose removed the plug-in");
  unloaded.count_down();
  user.join();
  plugin{argv[1]}.use(3);
}
