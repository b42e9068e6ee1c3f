// Lets the host read and write a device's memory. With a GPU these helpers copy, and those that
// read wait for its queued work. With the CPU they hand over the memory itself, and cost nothing.
#pragma once

#include <ranges>

#include "kernels/gpu.hpp"

namespace rondo::kernels {

/// Calls `write(span)`, which must set all of the values.
template <class T, class Write>
void write_on_host(Device& device, std::span<T> values, const Write& write) {
  if (device.is_cpu()) return write(values);
  const Buffer<T> copy(values.size());
  write(copy.span());
  device.gpu()->upload(std::as_bytes(copy.span()), values.data());
}

/// Calls `edit(span)`, which may read and change the values.
template <class T, class Edit>
void edit_on_host(Device& device, std::span<T> values, const Edit& edit) {
  write_on_host(device, values, [&](std::span<T> copy) {
    if (Gpu* gpu = device.gpu()) gpu->download(values.data(), std::as_writable_bytes(copy));
    edit(copy);
  });
}

/// Holds a copy of one array on the other side, and reuses its storage from call to call. A result
/// is valid until the next call, and on the CPU only as long as the original. Matrices must have no
/// gaps between their rows.
class Mirror {
 public:
  explicit Mirror(Device& device) : gpu_(device.gpu()), on_device_(device) {}

  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
  std::span<const T> to_device(const Values& values) {
    const std::span<const T> all(values);
    return {static_cast<const T*>(upload(std::as_bytes(all))), all.size()};
  }
  MatrixView<const float> to_device(MatrixView<const float> matrix) {
    return to_device(Tensor::of(matrix)).as<const float>();
  }
  Tensor to_device(Tensor tensor) {
    tensor.data = const_cast<void*>(upload(tensor.bytes()));
    return tensor;
  }

  template <class T>
  std::span<const T> to_host(std::span<T> values) {
    return {static_cast<const T*>(download(std::as_bytes(values))), values.size()};
  }
  MatrixView<const float> to_host(MatrixView<const float> matrix) {
    return to_host(Tensor::of(matrix)).as<const float>();
  }
  Tensor to_host(Tensor tensor) {
    tensor.data = const_cast<void*>(download(tensor.bytes()));
    return tensor;
  }

 private:
  const void* upload(std::span<const std::byte> bytes) {
    if (gpu_ == nullptr) return bytes.data();
    on_device_.reset(bytes.size());
    gpu_->upload(bytes, on_device_.data());
    return on_device_.data();
  }

  const void* download(std::span<const std::byte> bytes) {
    if (gpu_ == nullptr) return bytes.data();
    on_host_.reset(bytes.size());
    gpu_->download(bytes.data(), on_host_.span());
    return on_host_.data();
  }

  Gpu* gpu_;
  Buffer<std::byte> on_device_;
  Buffer<std::byte> on_host_;
};

}  // namespace rondo::kernels
