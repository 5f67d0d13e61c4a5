#include "containers/library.hpp"

#include <millpond/core/units.hpp>

#include <rmm/device_uvector.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/cuda_async_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

namespace millpond::bench {
namespace {

namespace mr = rmm::mr;
using any_rmm_resource = cuda::mr::any_resource<cuda::mr::device_accessible>;

template <class T>
class rmm_vector final : public any_vector<T> {
 public:
  explicit rmm_vector(stream_ref stream) : any_vector<T>{stream}, values_{0, stream} {}

  T* data() override { return values_.data(); }
  [[nodiscard]] std::size_t size() const override { return values_.size(); }
  void resize(std::size_t size) override { values_.resize(size, values_.stream()); }
  void set_async(T value) override { values_.set_element_async(0, value, values_.stream()); }
  void set(T value) override { values_.set_element(0, value, values_.stream()); }
  T get() override { return values_.element(0, values_.stream()); }

 private:
  rmm::device_uvector<T> values_;
};

class rmm_library final : public library_of<rmm_vector> {
 public:
  explicit rmm_library(any_rmm_resource resource) : resource_{std::move(resource)} {
    mr::set_current_device_resource(resource_);
  }
  ~rmm_library() override { mr::reset_current_device_resource(); }

  void churn(std::size_t size, stream_ref stream, resource_choice choice,
             std::size_t times) override {
    cuda::stream_ref const view{stream.get()};
    for (; times > 0; --times) {
      benchmark::DoNotOptimize(choice == resource_choice::current
                                   ? rmm::device_uvector<float>{size, view}.data()
                                   : rmm::device_uvector<float>{size, view, resource_}.data());
    }
  }

 private:
  any_rmm_resource resource_;
};

template <class Make>
column on(std::string const& resource, unsigned tables, Make make) {
  return {"RMM " + resource, tables, [make] { return std::make_unique<rmm_library>(make()); }};
}

mr::pool_memory_resource pool() {
  return mr::pool_memory_resource{mr::cuda_memory_resource{}, 1_GiB};
}

column const columns[] = {
    on("arena", lifetime | one_element,
       [] { return mr::arena_memory_resource{mr::cuda_memory_resource{}, 1_GiB}; }),
    on("pool", lifetime, pool),
    on("binning", lifetime, [] { return mr::binning_memory_resource{pool(), 12, 14}; }),
    on("async", lifetime | growth, [] { return mr::cuda_async_memory_resource{}; }),
};

}  // namespace
}  // namespace millpond::bench
