#include "allocators/check.hpp"
#include "containers/library.hpp"

#include <algorithm>

namespace millpond::bench {

template <class T>
void any_vector<T>::upload(T const* host) {
  check(cudaMemcpy(data(), host, size() * sizeof(T), cudaMemcpyHostToDevice));
}
template <class T>
void any_vector<T>::download(T* host) {
  check(cudaMemcpy(host, data(), size() * sizeof(T), cudaMemcpyDeviceToHost));
}
template <class T>
void any_vector<T>::zero() {
  check(cudaMemsetAsync(data(), 0, size() * sizeof(T), stream_));
}
template <class T>
void any_vector<T>::fill(T value) {
  fill_on_device(data(), size(), value, stream_);
}
template <class T>
void any_vector<T>::copy_from(any_vector& other) {
  check(
      cudaMemcpyAsync(data(), other.data(), size() * sizeof(T), cudaMemcpyDeviceToDevice, stream_));
}
template <class T>
void any_vector<T>::set_async(T value) {
  check(cudaMemcpyAsync(data(), &value, sizeof value, cudaMemcpyHostToDevice, stream_));
}
template <class T>
void any_vector<T>::set(T value) {
  set_async(value);
  check(cudaStreamSynchronize(stream_));
}
template <class T>
T any_vector<T>::get() {
  T value{};
  check(cudaMemcpy(&value, data(), sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

template class any_vector<float>;
template class any_vector<double>;

namespace {

struct cuda_free {
  void operator()(void* block) const { cudaFree(block); }
};

template <class T>
class plain_vector final : public any_vector<T> {
 public:
  explicit plain_vector(stream_ref /*unused*/) : any_vector<T>{stream_ref::legacy()} {}

  T* data() override { return block_.get(); }
  [[nodiscard]] std::size_t size() const override { return size_; }
  void resize(std::size_t size) override {
    void* fresh = nullptr;
    check(cudaMalloc(&fresh, size * sizeof(T)));
    std::unique_ptr<T, cuda_free> block{static_cast<T*>(fresh)};
    check(cudaMemcpy(fresh, data(), std::min(size, size_) * sizeof(T), cudaMemcpyDeviceToDevice));
    block_ = std::move(block);
    size_ = size;
  }

 private:
  std::unique_ptr<T, cuda_free> block_;
  std::size_t size_ = 0;
};

struct plain_cuda final : library_of<plain_vector> {
  void churn(std::size_t size, stream_ref stream, resource_choice /*choice*/,
             std::size_t times) override {
    for (; times > 0; --times) {
      void* block = nullptr;
      check(cudaMallocAsync(&block, size * sizeof(float), stream));
      check(cudaFreeAsync(block, stream));
    }
  }
};

column const plain{"plain CUDA", every_table, std::make_unique<plain_cuda>};

}  // namespace
}  // namespace millpond::bench
