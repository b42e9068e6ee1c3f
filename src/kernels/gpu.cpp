#include "kernels/gpu.hpp"

#include <dlfcn.h>

#include "core/error.hpp"
#include "core/version.hpp"

namespace rondo::kernels {

std::unique_ptr<Gpu> open_gpu(const GpuRequest& request) {
  void* const library = dlopen("librondo_cuda.so", RTLD_NOW | RTLD_LOCAL);
  const void* const entry = library != nullptr ? dlsym(library, "rondo_cuda") : nullptr;
  if (entry == nullptr) {
    throw bad_input(
        "--device cuda: cannot load the CUDA back end ({}); `scripts/build.sh cuda` builds it, and "
        "CUDA's libraries must be installed where it runs",
        dlerror());
  }
  const auto& module = *static_cast<const GpuModule*>(entry);
  if (std::string_view(module.version()) != version()) {
    throw bad_input(
        "--device cuda: the CUDA back end belongs to {}, and this is {}; build it again with "
        "`scripts/build.sh cuda`",
        module.version(), version());
  }
  return module.open(request);
}

}  // namespace rondo::kernels
