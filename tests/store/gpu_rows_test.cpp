// Tests that a GPU gets the host's rows, wherever they are placed. It needs a GPU or the host
// launcher, so it runs only when its tag is asked for.
#include "store/gpu_rows.hpp"

#include "store/host_rows.hpp"
#include "support/catch.hpp"
#include "support/rank_device.hpp"

namespace rondo::test {

TEST_CASE("a GPU gathers the same rows from any placement", "[.][device]") {
  REQUIRE(is_gpu_wanted());
  kernels::Gpu& gpu = *rank_device().gpu();
  const store::RowsShape shape{500, 9, GENERATE(Precision::fp32, Precision::bf16)};
  const std::vector<RowId> hot{0, 3, 64, 65, 499};
  const int kind = GENERATE(0, 1, 2, 3, 4);
  const store::GpuPlacement placement{kind == 0, kind > 2 ? hot : std::vector<RowId>(),
                                      kind % 2 == 1};
  CAPTURE(name_of(shape.precision), kind);

  auto source = std::make_unique<store::HostRows>(cluster(), shape, "the rows");
  const std::vector<float> drawn = Dice(0).normal(shape.rows * shape.columns);
  if (cluster().host.is_root())
    source->write(0, Tensor::of({drawn.data(), shape.rows, shape.columns}));
  source->publish();
  const std::vector<double> table = values_of(source->gather({}).table);
  const auto rows = store::make_gpu_rows(world(), gpu, std::move(source), shape, placement);

  const auto check = [&](const IndexedRows& gathered, std::span<const RowId> ids) {
    Buffer<std::byte> storage(gpu);
    const Tensor copy = tensor_in(storage, shape.precision, gathered.count, shape.columns);
    gpu.copy_rows(gathered, copy);
    std::vector<double> expected;
    for (const RowId id : ids)
      std::copy_n(&table[id * shape.columns], shape.columns, std::back_inserter(expected));
    CHECK((values_of(gpu, copy) == expected));
  };
  const std::vector<RowId> first{499, 1, 3, 1, 498, 64, 0};
  const std::vector<RowId> second{2, 65, 2, static_cast<RowId>(world().rank())};
  check(rows->gather({}), {});
  check(rows->gather(hot), hot);
  // A prefetch leaves the rows that are in use as they are.
  const IndexedRows in_use = rows->gather(first);
  gpu.join();
  gpu.queue_alongside([&] { rows->prefetch(second); });
  gpu.join();
  check(in_use, first);
  check(rows->gather_prefetched(second), second);
}

}  // namespace rondo::test
