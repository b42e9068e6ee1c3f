// Matrix products on the GPU. This is the only code that calls cuBLAS.
#pragma once

#include <memory>

#include <cublas_v2.h>

#include "kernels/matmul.hpp"

namespace rondo::cuda {

class Cublas {
 public:
  /// Products are queued on `stream`, which must be the current one when they are.
  explicit Cublas(cudaStream_t stream);

  void multiply(const kernels::Product& product) const;

 private:
  struct Destroy {
    void operator()(cublasHandle_t handle) const { cublasDestroy(handle); }
  };

  /// Sets c = a · b, or adds that to it.
  void gemm(const kernels::Product& product, const Tensor& c) const;

  std::unique_ptr<cublasContext, Destroy> handle_;
};

}  // namespace rondo::cuda
