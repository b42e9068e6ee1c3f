// What the simulated runtime says about its GPUs and its errors.
#include <cstring>

#include <cuda_runtime_api.h>

#include "settings.hpp"

using namespace rondo::host_launcher;

namespace {
int current_gpu = 0;
}  // namespace

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = static_cast<int>(setting("HOST_LAUNCHER_DRIVER", CUDART_VERSION));
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  *count = gpu_count();
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  if (device >= gpu_count()) return cudaErrorInvalidDevice;
  *prop = {};
  std::strcpy(prop->name, "host launcher");
  prop->uuid.bytes[0] = static_cast<char>(device);
  prop->totalGlobalMem = total_bytes();
  prop->major = static_cast<int>(setting("HOST_LAUNCHER_CAPABILITY", 9));
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_gpu = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_gpu;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t /*error*/) {
  return "the host launcher refused the call";
}
