// Compares the GPU with the CPU on what no operation's conformance test reaches: the optimisers,
// products of any layout, large and skewed sums, and copies. These tests need a GPU or the host
// launcher, so they run only when their tag is asked for.
#include <numeric>

#include "core/parallel.hpp"
#include "support/catch.hpp"
#include "support/device.hpp"

namespace rondo::test {
namespace {

using Floats = std::vector<float>;

/// Requires `compute(device)` to return the same values on the GPU as on the CPU, and the same bits
/// when the GPU repeats it.
template <class Compute>
void require_agreement(double tolerance, const Compute& compute) {
  set_thread_count(2);
  const auto on_gpu = compute(gpu());
  REQUIRE(relative_error(on_gpu, compute(kernels::cpu())) <= tolerance);
  REQUIRE((on_gpu == compute(gpu())));
}

/// Returns ids below `bound`, of which half are one and the same.
std::vector<RowId> skewed_ids(std::size_t count, std::size_t bound) {
  Dice dice(count);
  std::vector<RowId> ids(count);
  for (RowId& id : ids) id = static_cast<RowId>(dice.chance(0.5) ? bound / 2 : dice.below(bound));
  return ids;
}

}  // namespace

TEST_CASE("the GPU's optimisers agree with the CPU's", "[.][device]") {
  using enum kernels::Optimizer;
  const kernels::Update update{GENERATE(adam, sgd, adagrad), 0.1F, 3, 0.01F, 0.5F};
  const std::string scope = GENERATE("dense", "some rows", "all rows");
  CAPTURE(name_of(update.optimizer), scope);
  constexpr std::size_t rows = 50;
  constexpr std::size_t width = 7;
  const std::size_t parts = 1 + kernels::state_names(update.optimizer).size();
  Floats start = Dice(0).normal(rows * width * parts);
  for (float& value : start) value = std::abs(value);  // Sums of squares cannot be negative.
  require_agreement(1e-6, [&](Device& device) {
    const Buffer<float> values = copy_to(device, start);
    const Buffer<float> gradients = copy_to(device, Dice(1).normal(rows * width));
    const Buffer<RowId> touched = copy_to(device, std::vector<RowId>{49, 0, 7});
    const MatrixView<float> slots{values.data(), rows, parts * width};
    if (scope == "dense") {
      const Buffer<BFloat16> rounded(device, rows * width);
      const MatrixView<float> state{values.data() + rows * width, parts - 1, rows * width};
      device.update_dense(update, values.span().first(rows * width), gradients.span(), state,
                          rounded.span());
      REQUIRE(relative_error(values_of(device, {rounded.data(), Precision::bf16, rows, width}),
                             copy_from(device, values.span().first(rows * width))) < 0x1p-8);
    } else if (scope == "some rows") {
      device.update_rows(update, slots, touched.span(), {gradients.data(), 3, width});
    } else {
      const Buffer<std::uint32_t> places(device, rows);
      device.update_all_rows(update, slots, touched.span(), {gradients.data(), 3, width},
                             places.span());
    }
    return copy_from(device, values.span());
  });
}

TEST_CASE("the GPU averages and swaps weights as the CPU does", "[.][device]") {
  require_agreement(1e-6, [](Device& device) {
    const Buffer<float> values = copy_to(device, Dice(0).normal(300));
    const MatrixView<float> all{values.data(), 20, 15};
    device.move_towards(all.slice_columns({0, 5}), 0.3F, all.slice_columns({5, 10}));
    device.swap_values(all.slice_columns({5, 10}), all.slice_columns({10, 15}));
    return copy_from(device, values.span());
  });
}

TEST_CASE("the GPU pulls weights to their anchors as the CPU does", "[.][device]") {
  require_agreement(1e-6, [](Device& device) {
    const Buffer<float> values = copy_to(device, Dice(0).normal(360));
    const Buffer<std::uint32_t> rows = copy_to(device, std::vector<std::uint32_t>{7, 0, 19});
    const auto part = [&](std::size_t i) {
      return MatrixView<float>{values.data() + 3 * i, 20, 3, 18};
    };
    device.pull_to_anchors({part(0), part(1), part(2), part(3), 5}, rows.span(),
                           part(4).slice_rows({0, 3}), part(5).slice_rows({0, 3}));
    return copy_from(device, values.span());
  });
}

TEST_CASE("the GPU's sums of many rows agree with the CPU's", "[.][device]") {
  // The sizes take one to four launches.
  const std::size_t rows = GENERATE(0, 1, 32, 33, 1025, 40'000);
  require_agreement(1e-12, [&](Device& device) {
    const Buffer<float> values = copy_to(device, Dice(0).normal(rows * 3));
    const MatrixView<const float> some =
        MatrixView<const float>{values.data(), rows, 3}.slice_columns({1, 3});
    const Buffer<double> moments(device, 5);
    device.sum_moments(Tensor::of(some), moments.span());
    std::vector<double> sums = copy_from(device, moments.span());
    sums.push_back(device.sum_of_squares(some));
    return sums;
  });
}

TEST_CASE("the GPU sums the gradients of common and rare ids as the CPU does", "[.][device]") {
  const std::size_t examples = GENERATE(1, 16, 64, 3001);
  const std::size_t table_rows = GENERATE(1, 256, 700);
  require_agreement(1e-5, [&](Device& device) {
    const Buffer<float> gradients = copy_to(device, Dice(0).normal(examples * 2 * 5));
    const Buffer<RowId> index = copy_to(device, skewed_ids(examples * 2, table_rows));
    const Buffer<float> sums(device, table_rows * 5);
    device.sum_rows(Tensor::of({gradients.data(), examples, 10}), index.span(),
                    {sums.data(), table_rows, 5});
    return copy_from(device, sums.span());
  });
}

TEST_CASE("the GPU finds and renumbers distinct ids", "[.][device]") {
  const std::vector<RowId> ids = skewed_ids(GENERATE(0, 1, 5000), GENERATE(3, 4'000'000'000));
  const Buffer<RowId> on_gpu = copy_to(gpu(), ids);
  const Buffer<std::uint32_t> places(gpu(), ids.size());
  const auto deduplicator = gpu().make_deduplicator();
  const std::span<const RowId> distinct = deduplicator->run(on_gpu.span(), places.span());
  std::vector<RowId> expected = ids;
  std::ranges::sort(expected);
  expected.erase(std::unique(expected.begin(), expected.end()), expected.end());
  CHECK((copy_from(gpu(), distinct) == expected));
  gpu().renumber(distinct, places.span());
  CHECK((copy_from(gpu(), places.span()) == ids));
}

TEST_CASE("the GPU's products agree with the CPU's, in every layout", "[.][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  for (std::uint64_t seed = 0; seed < 64; ++seed) {
    const auto has = [&](unsigned bit) { return (seed >> bit & 1U) != 0; };
    Dice sizes(seed);
    const std::size_t rows = 1 + sizes.below(40);
    const std::size_t depth = 1 + sizes.below(40);
    const std::size_t columns = 1 + sizes.below(40);
    const bool adds = has(2) && !has(3) && !has(4) && !has(5);
    const Precision result = has(2) ? Precision::fp32 : precision;
    CAPTURE(name_of(precision), seed);
    require_agreement(precision == Precision::fp32 ? 1e-5 : 1e-2, [&](Device& device) {
      Dice dice(seed);
      std::vector<Buffer<std::byte>> storage;
      // Each matrix has a margin of three columns, which must stay as it is.
      const auto draw = [&](std::size_t height, std::size_t width, Precision type) {
        const Tensor tensor = tensor_in(storage.emplace_back(device), type, height, width + 3);
        assign(device, tensor, dice.normal(height * (width + 3)));
        return tensor.slice_columns({0, width});
      };
      const kernels::Product product{
          .a = has(0) ? draw(depth, rows, precision) : draw(rows, depth, precision),
          .b = has(1) ? draw(columns, depth, precision) : draw(depth, columns, precision),
          .c = draw(rows, columns, result),
          .transpose_a = has(0),
          .transpose_b = has(1),
          .bias = has(3) ? draw(1, columns, precision) : Tensor{},
          .relu = has(4),
          .adds = adds};
      device.make_multiplier()->run(product);
      return values_of(device, {product.c.data, result, rows, columns + 3});
    });
  }
}

TEST_CASE("the GPU gathers from pinned memory at any alignment", "[.][device]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t columns = GENERATE(1, 2, 31, 32, 100);
  const std::size_t skipped = GENERATE(0, 1);
  CAPTURE(name_of(precision), columns, skipped);
  require_agreement(0, [&](Device& device) {
    Buffer<std::byte> cache_storage(device);
    const Tensor cache = tensor_in(cache_storage, precision, 5, columns);
    assign(device, cache, Dice(0).normal(5 * columns));
    Buffer<std::byte> host_storage((skipped + 40 * columns) * size_of(precision));
    const Tensor host{host_storage.data() + skipped * size_of(precision), precision, 40, columns};
    assign(host, Dice(1).normal(40 * columns));
    const std::shared_ptr<void> pinned = device.is_cpu() ? nullptr : gpu().pin(host.bytes());

    const Buffer<RowId> index = copy_to(device, skewed_ids(200, 45));
    Buffer<std::byte> storage(device);
    const Tensor rows = tensor_in(storage, precision, index.size(), columns);
    device.copy_rows({cache, index.data(), index.size(), pinned ? pinned.get() : host.data}, rows);
    return values_of(device, rows);
  });
}

TEST_CASE("a copy that is larger than the pinned memory arrives whole", "[.][device]") {
  std::vector<std::uint32_t> values(5'000'003);
  std::iota(values.begin(), values.end(), 0);
  CHECK((copy_from(gpu(), copy_to(gpu(), values).span()) == values));
}

TEST_CASE("a join orders the GPU's two streams both ways", "[.][device]") {
  const Buffer<float> batch = copy_to(gpu(), Floats{1});
  const Buffer<float> sum = copy_to(gpu(), Floats{0});
  for (const float value : {2.0F, 4.0F, 8.0F, 16.0F, 32.0F, 64.0F, 128.0F}) {
    gpu().add(Tensor::of(batch.span()), Tensor::of(sum.span()));
    gpu().join();
    gpu().queue_alongside([&] { assign(gpu(), Tensor::of(batch.span()), Floats{value}); });
    gpu().join();
  }
  CHECK(copy_from(gpu(), sum.span()) == Floats{127});
}

TEST_CASE("a GPU that runs out of memory says so, and stays usable", "[.][device]") {
  CHECK_THROWS_WITH(Buffer<std::byte>(gpu(), 2 * gpu().info().total_bytes),
                    says("is out of memory"));
  const Buffer<float> value = copy_to(gpu(), Floats{1});
  gpu().fill_zero(Tensor::of(value.span()));
  CHECK(copy_from(gpu(), value.span()) == Floats{0});
}

}  // namespace rondo::test
