// The only file that calls oneDNN, and so the only one that tells its version 2 from its version 3.
#include "kernels/matmul.hpp"

#include <array>
#include <map>
#include <unordered_map>

#include <dnnl.hpp>

#include "core/buffer.hpp"
#include "core/parallel.hpp"
#include "kernels/cpu/fixed/product.hpp"
#include "kernels/cpu/pruned_product.hpp"
#include "kernels/cpu/sparse_product.hpp"
#include "kernels/cpu/thin_product.hpp"
#include "kernels/elementwise.hpp"

namespace rondo::kernels {
namespace {

bool supports(dnnl::cpu_isa wanted) {
  // Each value is a bit mask that contains those of the sets that it extends.
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

bool stops_at_avx2() {
  static const bool stops = supports(dnnl::cpu_isa::avx2) && !supports(dnnl::cpu_isa::avx512_core);
  return stops;
}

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

/// A product of one shape, compiled.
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

/// All that a primitive is specialised to.
using Signature = std::array<std::size_t, 14>;

Signature signature_of(const Product& p) {
  const auto number = [](auto value) { return static_cast<std::size_t>(value); };
  return {p.a.rows,
          p.a.columns,
          p.a.stride,
          p.b.stride,
          p.c.columns,
          p.c.stride,
          p.bias.stride,
          number(p.a.precision),
          number(p.c.precision),
          number(p.transpose_a),
          number(p.transpose_b),
          number(p.bias.data != nullptr),
          number(p.relu),
          thread_count()};
}

Tensor fp32_like(const Tensor& tensor, Buffer<float>& storage) {
  return Tensor::of(matrix_in(storage, tensor.rows, tensor.columns));
}

Tensor widened(const Tensor& tensor, Buffer<float>& storage) {
  if (tensor.data == nullptr) return tensor;
  const Tensor wide = fp32_like(tensor, storage);
  convert(tensor, wide);
  return wide;
}

}  // namespace

Bf16Support bf16_support() {
  static const Bf16Support support = [] {
    if (supports(dnnl::cpu_isa::avx512_core_amx)) return Bf16Support::native;
#ifdef __x86_64__
    // Intel's AVX512_BF16 is slower than its fp32.
    if (supports(dnnl::cpu_isa::avx512_core_bf16) && !__builtin_cpu_is("intel"))
      return Bf16Support::native;
    if (supports(dnnl::cpu_isa::avx512_core_vnni)) return Bf16Support::wide_fixed_point;
#endif
    return stops_at_avx2() ? Bf16Support::fixed_point : Bf16Support::widened;
  }();
  return support;
}

std::string_view instruction_set() {
  if (supports(dnnl::cpu_isa::avx512_core_amx)) return "AMX";
  if (supports(dnnl::cpu_isa::avx512_core)) return "AVX-512";
  if (supports(dnnl::cpu_isa::avx2)) return "AVX2";
  return "baseline instructions";
}

struct Multiplier::State {
  void run(const Product& product) {
    constexpr std::size_t most_shapes = 4096;
    if (primitives.size() > most_shapes) primitives.clear();
    primitives.try_emplace(signature_of(product), product)
        .first->second.run(product, stream, scratch);
  }

  void run_in_fixed_point([[maybe_unused]] const Product& product) {
#ifdef __x86_64__
    const auto multiply =
        stops_at_avx2() ? fixed::multiply_with_avx2 : fixed::multiply_with_avx512_vnni;
    const std::size_t threads =
        std::min(thread_count(), ceil_div(product.c.rows, fixed::Packed::kPanel));
    if (fixed_spaces.size() < threads) fixed_spaces.resize(threads);
    on_threads(threads, [&](std::size_t thread) {
      multiply(product, Range{0, product.c.rows}.share(thread, threads), fixed_spaces[thread]);
    });
#endif
  }

  void run_widened(const Product& product) {
    Product wide = product;
    wide.a = widened(product.a, wide_a);
    wide.b = widened(product.b, wide_b);
    wide.bias = widened(product.bias, wide_bias);
    if (product.c.precision != Precision::fp32) wide.c = fp32_like(product.c, wide_c);
    run(wide);
    if (product.c.precision != Precision::fp32) convert(wide.c, product.c);
  }

  void choose_and_run(const Product& product) {
    const Bf16Support support = bf16_support();
    const bool is_narrow = product.a.precision == Precision::bf16;
    if (is_narrow &&
        (support == Bf16Support::fixed_point || support == Bf16Support::wide_fixed_point))
      return run_in_fixed_point(product);
    if (product.adds) {
      Product alone = product;
      alone.adds = false;
      alone.c = fp32_like(product.c, addend);
      choose_and_run(alone);
      return add(alone.c, product.c);
    }
    if (is_narrow) return support == Bf16Support::native ? run(product) : run_widened(product);
    if (product.c.precision == Precision::fp32) {
      if (product.c.rows <= kThinRows && !product.transpose_a && !product.transpose_b)
        return multiply_thin(product);
      static const bool has_avx2 = supports(dnnl::cpu_isa::avx2);
      if (has_avx2 && sparse.try_run(product)) return;
    }
    run(product);
  }

  dnnl::stream stream{engine()};
  std::map<Signature, Primitive> primitives;
  Buffer<std::byte> scratch;
  SparseMultiplier sparse{/*is_wide=*/!stops_at_avx2()};
  Pruner pruner;
  std::vector<fixed::Workspace> fixed_spaces;  // One a thread.
  Buffer<float> wide_a, wide_b, wide_bias, wide_c, addend;
};

Multiplier::Multiplier() : state_(std::make_unique<State>()) {}
Multiplier::Multiplier(Multiplier&&) noexcept = default;
Multiplier::~Multiplier() = default;

void Multiplier::run(const Product& product) {
  if (product.c.rows == 0) return;
  // A sum over no rows: the weight gradient of a rank that got no examples.
  if (product.a.rows == 0) return product.adds ? void() : fill_zero(product.c);
  static const bool has_avx512 = supports(dnnl::cpu_isa::avx512_core);
  if (product.a.precision != Precision::bf16 || !has_avx512) return state_->choose_and_run(product);
  state_->pruner.run(product, [&](const Product& live) { state_->choose_and_run(live); });
}

}  // namespace rondo::kernels
