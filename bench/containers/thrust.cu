#include "containers/library.hpp"

#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/fill.h>

namespace millpond::bench {

void fill_on_device(float* begin, std::size_t size, float value, stream_ref stream) {
  thrust::fill_n(thrust::cuda::par_nosync.on(stream.get()), begin, size, value);
}

void fill_on_device(double* begin, std::size_t size, double value, stream_ref stream) {
  thrust::fill_n(thrust::cuda::par_nosync.on(stream.get()), begin, size, value);
}

std::size_t count_on_device(float const* begin, std::size_t size, float value, stream_ref stream) {
  return thrust::count(thrust::cuda::par.on(stream.get()), begin, begin + size, value);
}

namespace {

template <class T>
class thrust_vector final : public any_vector<T> {
 public:
  explicit thrust_vector(stream_ref /*unused*/) : any_vector<T>{stream_ref::legacy()} {}

  T* data() override { return values_.data().get(); }
  [[nodiscard]] std::size_t size() const override { return values_.size(); }
  void resize(std::size_t size) override { values_.resize(size); }
  void upload(T const* host) override { thrust::copy_n(host, size(), values_.begin()); }
  void download(T* host) override { thrust::copy_n(values_.begin(), size(), host); }
  void zero() override { this->fill(0); }
  void copy_from(any_vector<T>& other) override {
    values_ = static_cast<thrust_vector&>(other).values_;
  }
  void set_async(T value) override { values_[0] = value; }
  void set(T value) override { values_[0] = value; }
  T get() override { return values_[0]; }

 private:
  thrust::device_vector<T> values_;
};

struct thrust_library final : library_of<thrust_vector> {
  void churn(std::size_t size, stream_ref /*stream*/, resource_choice /*choice*/,
             std::size_t times) override {
    for (; times > 0; --times) benchmark::DoNotOptimize(thrust::device_vector<float>(size).data());
  }
};

column const thrust_column{"Thrust", every_table, std::make_unique<thrust_library>};

}  // namespace
}  // namespace millpond::bench
