#include "kernels/cuda/discovery.hpp"

#include <bit>
#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/cuda/nccl.hpp"
#include "kernels/cuda/stream.hpp"

namespace rondo::cuda {
namespace {

/// Turns CUDA's 12040 into "12.4".
std::string cuda_version(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

int count_gpus() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "report its driver");
  if (driver == 0)
    throw bad_input("--device cuda: this machine has no NVIDIA driver; --device cpu needs none");

  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw bad_input(
        "--device cuda: the NVIDIA driver supports CUDA {}, and the back end was built with {}; "
        "update the driver, or build with an older CUDA",
        cuda_version(driver), cuda_version(CUDART_VERSION));
  }
  if (status != cudaSuccess && status != cudaErrorNoDevice)
    throw bad_input("--device cuda: the NVIDIA driver does not work: {}",
                    cudaGetErrorString(status));
  if (status == cudaSuccess && count > 0) return count;
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
    throw bad_input("--device cuda: no GPU is visible with CUDA_VISIBLE_DEVICES={}",
                    quote(visible));
  throw bad_input(
      "--device cuda: this machine has no GPU, or the job was given none; --device cpu needs none");
}

}  // namespace

kernels::GpuInfo select_gpu(int local_rank) {
  const int visible = count_gpus();
  const int index = local_rank % visible;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe itself");
  // Older GPUs have no bf16 products.
  if (properties.major < 8) {
    throw bad_input("--device cuda: GPU {} ({}) has compute capability {}.{}, and Rondo needs 8.0",
                    index, properties.name, properties.major, properties.minor);
  }
  if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess) {
    throw bad_input("--device cuda: cannot use GPU {} ({}): {}", index, properties.name,
                    cudaGetErrorString(status));
  }
  return {index,
          visible,
          properties.name,
          std::bit_cast<std::array<char, 16>>(properties.uuid),
          properties.totalGlobalMem,
          has_nccl()};
}

}  // namespace rondo::cuda
