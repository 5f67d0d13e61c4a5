#include "containers/library.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_uvector.hpp>

namespace millpond::bench {
namespace {

template <class T>
class our_vector final : public any_vector<T> {
 public:
  explicit our_vector(stream_ref stream) : any_vector<T>{stream}, values_{0, stream} {}

  T* data() override { return values_.data(); }
  [[nodiscard]] std::size_t size() const override { return values_.size(); }
  void resize(std::size_t size) override { values_.resize(size); }
  void upload(T const* host) override { values_.copy_from_host(host, size()); }
  void download(T* host) override { values_.copy_to_host(host, size()); }
  void zero() override { values_.zero(); }
  void fill(T value) override { values_.fill(value); }
  void copy_from(any_vector<T>& other) override {
    values_.view().copy_from(static_cast<our_vector&>(other).values_);
  }
  void set_async(T value) override { values_.set_element_async(0, value); }
  void set(T value) override { values_.set_element(0, value); }
  T get() override { return values_.element(0); }

 private:
  device_uvector<T> values_;
};

class our_library final : public library_of<our_vector> {
 public:
  void churn(std::size_t size, stream_ref stream, resource_choice choice,
             std::size_t times) override {
    for (; times > 0; --times) {
      benchmark::DoNotOptimize(choice == resource_choice::current
                                   ? device_uvector<float>{size, stream}.data()
                                   : device_uvector<float>{size, stream, pool_}.data());
    }
  }

 private:
  any_resource pool_ = make_resource("pool");
  scoped_resource installed_{pool_};
};

column const ours{"millpond", every_table, std::make_unique<our_library>};

}  // namespace
}  // namespace millpond::bench
