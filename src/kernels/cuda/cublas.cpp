#include "kernels/cuda/cublas.hpp"

#include "core/error.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/stream.hpp"

namespace rondo::cuda {
namespace {

void check_cublas(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw failure("cuBLAS failed to {}: {}", action, cublasGetStatusString(status));
}

cudaDataType type_of(const Tensor& tensor) {
  return tensor.precision == Precision::fp32 ? CUDA_R_32F : CUDA_R_16BF;
}

cublasOperation_t operation(bool transposes) { return transposes ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Cublas::Cublas(cudaStream_t stream) {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "start");
  handle_.reset(handle);
  check_cublas(cublasSetStream(handle, stream), "take a stream");
  // Partial sums stay in fp32, as they do on the CPU. This mode also leaves TF32 off.
  check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "set its precision");
}

void Cublas::gemm(const kernels::Product& product, const Tensor& c) const {
  // cuBLAS is column-major, and so sees each row-major matrix as its transpose. It is therefore
  // asked for cᵀ = bᵀ · aᵀ.
  const Tensor& a = product.a;
  const Tensor& b = product.b;
  const float alpha = 1;
  const float beta = product.adds ? 1 : 0;
  check_cublas(
      cublasGemmEx(handle_.get(), operation(product.transpose_b), operation(product.transpose_a),
                   to_int(c.columns), to_int(c.rows),
                   to_int(product.transpose_a ? a.rows : a.columns), &alpha, b.data, type_of(b),
                   to_int(b.stride), a.data, type_of(a), to_int(a.stride), &beta, c.data,
                   type_of(c), to_int(c.stride), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "multiply");
}

void Cublas::multiply(const kernels::Product& product) const {
  const Tensor& c = product.c;
  if (c.rows == 0) return;
  // The weight gradient of a rank that got no examples is a sum over no rows.
  if (product.a.rows == 0) return product.adds ? void() : cuda::fill_zero(c);

  // A bf16 result is rounded only once, after its bias. And cuBLAS cannot make one from fp32.
  const bool has_bias = product.bias.data != nullptr;
  const bool needs_wide_sums =
      c.precision == Precision::bf16 && (has_bias || product.a.precision == Precision::fp32);
  Scratch scratch;
  const Tensor sums = needs_wide_sums ? Tensor::of(scratch.take<float>(c.rows, c.columns)) : c;
  gemm(product, sums);
  if (needs_wide_sums || has_bias || product.relu)
    finish_product(sums, product.bias, product.relu, c);
}

}  // namespace rondo::cuda
