#pragma once

#include <millpond/core/stream_ref.hpp>

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace millpond::bench {

/// A vector of some library, on one stream. What it does not override is done in plain CUDA, as
/// that library's users would.
template <class T>
class any_vector {
 public:
  explicit any_vector(stream_ref stream) : stream_{stream} {}
  any_vector(any_vector const&) = delete;
  any_vector& operator=(any_vector const&) = delete;
  virtual ~any_vector() = default;

  [[nodiscard]] virtual T* data() = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
  virtual void resize(std::size_t size) = 0;

  virtual void upload(T const* host);
  virtual void download(T* host);
  virtual void zero();
  virtual void fill(T value);
  virtual void copy_from(any_vector& other);
  virtual void set_async(T value);
  virtual void set(T value);
  [[nodiscard]] virtual T get();

  /// Where its work goes.
  [[nodiscard]] stream_ref stream() const { return stream_; }

 private:
  stream_ref stream_;
};

extern template class any_vector<float>;
extern template class any_vector<double>;

enum class resource_choice : std::uint8_t { current, given };

/// A library on one of its resources, which is its current one for this object's life.
class library {
 public:
  library() = default;
  library(library const&) = delete;
  library& operator=(library const&) = delete;
  virtual ~library() = default;

  /// Constructs and destroys a vector of floats, `times` times.
  virtual void churn(std::size_t size, stream_ref stream, resource_choice choice,
                     std::size_t times) = 0;
  [[nodiscard]] virtual std::unique_ptr<any_vector<float>> floats(stream_ref stream) = 0;
  [[nodiscard]] virtual std::unique_ptr<any_vector<double>> doubles(stream_ref stream) = 0;
};

/// A library whose vectors are `Vector<T>{stream}`.
template <template <class> class Vector>
class library_of : public library {
 public:
  std::unique_ptr<any_vector<float>> floats(stream_ref stream) override {
    return std::make_unique<Vector<float>>(stream);
  }
  std::unique_ptr<any_vector<double>> doubles(stream_ref stream) override {
    return std::make_unique<Vector<double>>(stream);
  }
};

/// The tables that a column is in, as bits.
enum table_set : std::uint8_t {
  lifetime = 1,
  growth = 2,
  host_copies = 4,
  bandwidth = 8,
  one_element = 16,
  every_table = 31,
};

/// A static object of this type adds a column.
struct column {
  column(std::string title, unsigned in_tables, std::function<std::unique_ptr<library>()> maker);

  std::string name;
  unsigned tables;
  std::function<std::unique_ptr<library>()> make;
};

/// By a kernel.
void fill_on_device(float* begin, std::size_t size, float value, stream_ref stream);
void fill_on_device(double* begin, std::size_t size, double value, stream_ref stream);
[[nodiscard]] std::size_t count_on_device(float const* begin, std::size_t size, float value,
                                          stream_ref stream);

void add_compile_times();

}  // namespace millpond::bench
