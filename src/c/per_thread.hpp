#pragma once

#include <pthread.h>

#include <memory>
#include <new>
#include <system_error>

namespace millpond::detail {

/// The calling thread's one `T`, made on first use and destroyed with the thread. Unlike a
/// `thread_local`, it may be used in any destructor or exit handler.
template <class T>
T& per_thread() {
  static pthread_key_t const key = [] {
    pthread_key_t made{};
    if (int const error =
            pthread_key_create(&made, [](void* own) { delete static_cast<T*>(own); })) {
      throw std::system_error{error, std::generic_category(), "pthread_key_create"};
    }
    return made;
  }();
  if (void* const own = pthread_getspecific(key)) return *static_cast<T*>(own);
  auto made = std::make_unique<T>();
  if (pthread_setspecific(key, made.get()) != 0) throw std::bad_alloc{};
  return *made.release();
}

}  // namespace millpond::detail
