// Stands in for cuBLAS. Its product follows the documentation of cublasGemmEx: the matrices are
// column-major, and op(A) is m × k, op(B) is k × n and C is m × n.
#include <vector>

#include <cublas_v2.h>
#include <host_launcher.hpp>

#include "core/parallel.hpp"
#include "memory.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

using rondo::BFloat16;

/// An operand as cuBLAS is given it, with the size that it has after its operation.
struct Operand {
  const void* data;
  cudaDataType type;
  int leading;
  cublasOperation_t operation;
  int rows;
  int columns;

  int stored_rows() const { return operation == CUBLAS_OP_N ? rows : columns; }
  int stored_columns() const { return operation == CUBLAS_OP_N ? columns : rows; }
  std::size_t place(std::size_t i, std::size_t j) const {
    return operation == CUBLAS_OP_N ? i + j * leading : j + i * leading;
  }
  std::size_t bytes() const {
    return (std::size_t{1} * leading * (stored_columns() - 1) + stored_rows()) *
           (type == CUDA_R_32F ? 4 : 2);
  }

  float at(std::size_t i, std::size_t j) const {
    return type == CUDA_R_32F ? static_cast<const float*>(data)[place(i, j)]
                              : float(static_cast<const BFloat16*>(data)[place(i, j)]);
  }
  void set(std::size_t i, std::size_t j, float value) const {
    if (type == CUDA_R_32F) {
      static_cast<float*>(const_cast<void*>(data))[place(i, j)] = value;
    } else {
      static_cast<BFloat16*>(const_cast<void*>(data))[place(i, j)] = BFloat16(value);
    }
  }
};

/// Sets c = alpha · a · b + beta · c. With a beta of zero, c is not read.
void multiply(float alpha, const Operand& a, const Operand& b, float beta, const Operand& c) {
  const auto m = static_cast<std::size_t>(c.rows);
  const auto depth = static_cast<std::size_t>(a.columns);
  std::vector<float> left(m * depth);
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = a.at(i % m, i / m);
  rondo::parallel_for(c.columns, 64, [&](rondo::Range columns) {
    std::vector<float> sums(m);
    for (std::size_t j = columns.begin; j < columns.end; ++j) {
      std::ranges::fill(sums, 0.0F);
      for (std::size_t k = 0; k < depth; ++k) {
        const float factor = b.at(k, j);
        for (std::size_t i = 0; i < m; ++i) sums[i] += left[k * m + i] * factor;
      }
      for (std::size_t i = 0; i < m; ++i)
        c.set(i, j, alpha * sums[i] + (beta == 0 ? 0 : beta * c.at(i, j)));
    }
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuBLAS's names are capitals.

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  rondo::host_launcher::synchronize_all();
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "these types are not supported"
                                               : "an argument is invalid";
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a_data, cudaDataType a_type, int lda, const void* b_data,
                            cudaDataType b_type, int ldb, const void* beta, void* c_data,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute_type,
                            cublasGemmAlgo_t /*algorithm*/) {
  const Operand a{a_data, a_type, lda, a_operation, m, k};
  const Operand b{b_data, b_type, ldb, b_operation, k, n};
  const Operand c{c_data, c_type, ldc, CUBLAS_OP_N, m, n};
  if (compute_type != CUBLAS_COMPUTE_32F || a_type != b_type ||
      (c_type != a_type && c_type != CUDA_R_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  for (const Operand& operand : {a, b, c}) {
    if (operand.rows < 1 || operand.columns < 1 || operand.leading < operand.stored_rows())
      return CUBLAS_STATUS_INVALID_VALUE;
    rondo::host_launcher::require_on_gpu(operand.data, operand.bytes(), "a product's matrix");
  }
  // The two scalars lie on the host, and are read at once.
  rondo::host_launcher::enqueue(handle->stream, [=, scale = *static_cast<const float*>(alpha),
                                                 kept = *static_cast<const float*>(beta)] {
    multiply(scale, a, b, kept, c);
  });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
