// Chooses a kernel for each product, by the processor and the operands. This is the only file that
// calls oneDNN, and so the only one that has to tell oneDNN's version 2 from its version 3.
#include "kernels/matmul.hpp"

#include <map>
#include <tuple>
#include <unordered_map>

#include <dnnl.hpp>

#include "core/parallel.hpp"
#include "kernels/cpu/fixed/product.hpp"
#include "kernels/cpu/special_products.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/switches.hpp"

namespace rondo::kernels {
namespace {

#ifdef __x86_64__
/// Returns whether the processor has an instruction set, and ONEDNN_MAX_CPU_ISA allows it.
bool supports(dnnl::cpu_isa wanted) {
  // Each value is a bit mask that contains those of the sets that it extends.
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

bool has_avx512() {
  static const bool has = supports(dnnl::cpu_isa::avx512_core);
  return has;
}
#endif

const dnnl::engine& engine() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

dnnl::memory::desc describe(const Tensor& tensor, bool transposed = false) {
  using Type = dnnl::memory::data_type;
  const auto rows = static_cast<dnnl::memory::dim>(tensor.rows);
  const auto columns = static_cast<dnnl::memory::dim>(tensor.columns);
  const auto stride = static_cast<dnnl::memory::dim>(tensor.stride);
  const Type type = tensor.precision == Precision::fp32 ? Type::f32 : Type::bf16;
  if (transposed) return {{columns, rows}, type, dnnl::memory::dims{1, stride}};
  return {{rows, columns}, type, dnnl::memory::dims{stride, 1}};
}

/// Holds the code that oneDNN compiles for products of one shape.
class Primitive {
 public:
  explicit Primitive(const Product& product) {
    const dnnl::memory::desc a = describe(product.a, product.transpose_a);
    const dnnl::memory::desc b = describe(product.b, product.transpose_b);
    const dnnl::memory::desc c = describe(product.c);
    const auto bias = product.bias.data != nullptr ? describe(product.bias) : dnnl::memory::desc();
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    dnnl::post_ops epilogue;
#if DNNL_VERSION_MAJOR >= 3
    if (product.relu) epilogue.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    attributes.set_post_ops(epilogue);
    const dnnl::matmul::primitive_desc plan(engine(), a, b, bias, c, attributes);
#else
    if (product.relu) epilogue.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
    attributes.set_post_ops(epilogue);
    const dnnl::matmul::primitive_desc plan({a, b, bias, c}, attributes, engine());
#endif
    matmul_ = dnnl::matmul(plan);
    scratch_bytes_ = plan.scratchpad_desc().get_size();
    declare(DNNL_ARG_SRC, a);
    declare(DNNL_ARG_WEIGHTS, b);
    declare(DNNL_ARG_DST, c);
    if (product.bias.data != nullptr) declare(DNNL_ARG_BIAS, bias);
    if (scratch_bytes_ > 0) declare(DNNL_ARG_SCRATCHPAD, plan.scratchpad_desc());
  }

  void run(const Product& product, dnnl::stream& stream, Buffer<std::byte>& scratch) {
    scratch.reset(scratch_bytes_);
    bind(DNNL_ARG_SRC, product.a.data);
    bind(DNNL_ARG_WEIGHTS, product.b.data);
    bind(DNNL_ARG_DST, product.c.data);
    bind(DNNL_ARG_BIAS, product.bias.data);
    bind(DNNL_ARG_SCRATCHPAD, scratch.data());
    matmul_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  void declare(int argument, const dnnl::memory::desc& shape) {
    arguments_.emplace(argument, dnnl::memory(shape, engine(), DNNL_MEMORY_NONE));
  }

  void bind(int argument, void* data) {
    const auto found = arguments_.find(argument);
    if (found != arguments_.end()) found->second.set_data_handle(data);
  }

  dnnl::matmul matmul_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::size_t scratch_bytes_ = 0;
};

/// Returns everything that a `Primitive` is specialised to.
auto signature_of(const Product& p) {
  return std::tuple(p.a.rows, p.a.columns, p.a.stride, p.b.stride, p.c.columns, p.c.stride,
                    p.bias.stride, p.a.precision, p.c.precision, p.transpose_a, p.transpose_b,
                    p.bias.data != nullptr, p.relu, thread_count());
}

/// Returns an uninitialised fp32 matrix in `storage`, shaped like `tensor`.
Tensor fp32_like(const Tensor& tensor, Buffer<float>& storage) {
  return Tensor::of(matrix_in(storage, tensor.rows, tensor.columns));
}

/// Returns an fp32 copy of `tensor` in `storage`, or `tensor` itself if it is absent.
Tensor widened(const Tensor& tensor, Buffer<float>& storage) {
  if (tensor.data == nullptr) return tensor;
  const Tensor wide = fp32_like(tensor, storage);
  convert(tensor, wide);
  return wide;
}

}  // namespace

Bf16Support bf16_support() {
  static const Bf16Support support = [] {
    // Asking first rejects a misspelt switch at the start of a job, on any processor.
    [[maybe_unused]] const bool may_use_integers = is_enabled(Special::fixed_point);
#ifdef __x86_64__
    if (supports(dnnl::cpu_isa::avx512_core_amx)) return Bf16Support::native;
    // Intel's AVX512_BF16 is slower than its fp32.
    if (supports(dnnl::cpu_isa::avx512_core_bf16) && !__builtin_cpu_is("intel"))
      return Bf16Support::native;
    if (may_use_integers && supports(dnnl::cpu_isa::avx512_core_vnni))
      return Bf16Support::wide_fixed_point;
    if (may_use_integers && supports(dnnl::cpu_isa::avx2) && !has_avx512())
      return Bf16Support::fixed_point;
#endif
    return Bf16Support::widened;
  }();
  return support;
}

std::string_view instruction_set() {
#ifdef __x86_64__
  if (supports(dnnl::cpu_isa::avx512_core_amx)) return "AMX";
  if (has_avx512()) return "AVX-512";
  if (supports(dnnl::cpu_isa::avx2)) return "AVX2";
#elif defined(__aarch64__)
  return "NEON";
#endif
  return "baseline instructions";
}

struct CpuMultiplier::State {
  void run_on_onednn(const Product& product) {
    constexpr std::size_t max_shapes = 4096;
    if (primitives.size() > max_shapes) primitives.clear();
    primitives.try_emplace(signature_of(product), product)
        .first->second.run(product, stream, scratch);
  }

  /// Multiplies bf16 factors through fp32 copies of them.
  void run_widened(const Product& product) {
    Product wide = product;
    wide.a = widened(product.a, wide_a);
    wide.b = widened(product.b, wide_b);
    wide.bias = widened(product.bias, wide_bias);
    if (product.c.precision != Precision::fp32) wide.c = fp32_like(product.c, wide_c);
    run_on_onednn(wide);
    if (product.c.precision != Precision::fp32) convert(wide.c, product.c);
  }

  void choose_and_run(const Product& product) {
    const Bf16Support support = bf16_support();
    const bool is_bf16 = product.a.precision == Precision::bf16;
#ifdef __x86_64__
    if (is_bf16 && support == Bf16Support::fixed_point)
      return run_in_fixed_point(product, fixed::avx2::multiply_rows);
    if (is_bf16 && support == Bf16Support::wide_fixed_point)
      return run_in_fixed_point(product, fixed::avx512::multiply_rows);
#endif
    if (product.adds) {
      // The remaining kernels can only overwrite their result.
      Product alone = product;
      alone.adds = false;
      alone.c = fp32_like(product.c, addend);
      choose_and_run(alone);
      return add(alone.c, product.c);
    }
    if (is_bf16)
      return support == Bf16Support::native ? run_on_onednn(product) : run_widened(product);
    if (product.c.precision != Precision::fp32) return run_on_onednn(product);

    const bool is_thin =
        product.c.rows <= kThinRows && !product.transpose_a && !product.transpose_b;
    if (is_thin && is_enabled(Special::thin_product)) return multiply_thin(product);
#ifdef __x86_64__
    static const bool tries_sparse =
        supports(dnnl::cpu_isa::avx2) && is_enabled(Special::sparse_product);
    if (tries_sparse && try_multiply_sparse(product, has_avx512(), sparse_spaces)) return;
#endif
    run_on_onednn(product);
  }

  /// Divides the result's rows among the threads, which each call `multiply_rows` on their share.
  void run_in_fixed_point(const Product& product, fixed::MultiplyRows* multiply_rows) {
    const std::size_t threads =
        std::min(thread_count(), ceil_div(product.c.rows, fixed::Packed::kPanel));
    if (fixed_spaces.size() < threads) fixed_spaces.resize(threads);
    on_threads(threads, [&](std::size_t thread) {
      multiply_rows(product, Range{0, product.c.rows}.share(thread, threads), fixed_spaces[thread]);
    });
  }

  dnnl::stream stream{engine()};
  std::map<decltype(signature_of({})), Primitive> primitives;
  Buffer<std::byte> scratch;
  PrunedWorkspace pruned_space;
  // These two hold a workspace for each thread.
  std::vector<SparseWorkspace> sparse_spaces;
  std::vector<fixed::Workspace> fixed_spaces;
  Buffer<float> wide_a, wide_b, wide_bias, wide_c, addend;
};

CpuMultiplier::CpuMultiplier() : state_(std::make_unique<State>()) {}
CpuMultiplier::~CpuMultiplier() = default;

void CpuMultiplier::run(const Product& product) {
  if (product.c.rows == 0) return;
  // The weight gradient of a rank that got no examples is a sum over no rows.
  if (product.a.rows == 0) return product.adds ? void() : fill_zero(product.c);
#ifdef __x86_64__
  if (product.a.precision == Precision::bf16 && has_avx512() &&
      is_enabled(Special::pruned_product)) {
    return multiply_pruned(product, state_->pruned_space,
                           [&](const Product& live) { state_->choose_and_run(live); });
  }
#endif
  state_->choose_and_run(product);
}

}  // namespace rondo::kernels
