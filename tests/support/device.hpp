// The devices that the tests with the tag [device] run on, and access to their memory.
#pragma once

#include <cstdlib>
#include <string_view>
#include <vector>

#include "kernels/host_access.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

using kernels::Device;

inline bool is_gpu_wanted() {
  const char* const name = std::getenv("TEST_DEVICE");
  return name != nullptr && std::string_view(name) == "cuda";
}

/// Returns the first GPU, which stays open until the process ends.
inline kernels::Gpu& gpu() {
  static kernels::Gpu& instance = *kernels::open_gpu({.timeout_seconds = 60}).release();
  return instance;
}

/// Returns a copy of `values` on a device.
template <class Values, class T = std::ranges::range_value_t<Values>>
Buffer<T> copy_to(Device& device, const Values& values) {
  Buffer<T> copy(device, values.size());
  kernels::write_on_host(device, copy.span(),
                         [&](std::span<T> to) { std::ranges::copy(values, to.begin()); });
  return copy;
}

template <class T>
std::vector<std::remove_const_t<T>> copy_from(Device& device, std::span<T> values) {
  kernels::Mirror mirror(device);
  const auto copy = mirror.to_host(values);
  return {copy.begin(), copy.end()};
}

// These two do what their namesakes in helpers.hpp do, for a tensor without gaps between its rows.

inline std::vector<double> values_of(Device& device, const Tensor& tensor) {
  return values_of(kernels::Mirror(device).to_host(tensor));
}

template <class Values>
void assign(Device& device, const Tensor& tensor, const Values& values) {
  kernels::write_on_host(device, tensor.bytes(), [&](std::span<std::byte> bytes) {
    assign({bytes.data(), tensor.precision, tensor.rows, tensor.columns}, values);
  });
}

}  // namespace rondo::test
