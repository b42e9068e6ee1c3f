// Tests that a table sharded over all ranks behaves like the same table on one rank's CPU.
#include "store/sharded_table.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/rank_device.hpp"

namespace rondo::test {
namespace {

constexpr std::size_t kWidth = 3;

MemoryArrays saved(const comm::Communicator& comm, store::ShardedTable& table) {
  MemoryArrays arrays;
  table.save(arrays);
  arrays.share(comm);
  return arrays;
}

/// Returns the ids that a rank gathers. They repeat, and rank 1 asks for none.
std::vector<RowId> ids_of(int rank, std::size_t rows) {
  Dice dice(rank);
  std::vector<RowId> ids(rank == 1 ? 0 : 300);
  for (RowId& id : ids)
    id = static_cast<RowId>(rows - 1 - dice.below(std::min<std::size_t>(rows, 90)));
  return ids;
}

}  // namespace

TEST_CASE("a sharded table acts as one table", "[store][device]") {
  // The first table has fewer rows than there are ranks, and the second more than one chunk.
  const std::size_t rows = GENERATE(2, 100'003);
  const store::TableShape shape{"table", rows, kWidth};
  const comm::Communicator alone = world().split(world().rank());
  store::ShardedTable whole(alone, shape, kernels::Optimizer::sgd);
  whole.initialize(Random(4), 1);
  std::vector<float> expected = saved(alone, whole).floats("model/table");

  Device& device = rank_device();
  comm::Limits limits = world().limits();
  limits.most_direct_ranks = GENERATE(64, 2);
  store::ShardedTable table(world().with(limits), shape, kernels::Optimizer::sgd, {}, device);
  table.initialize(Random(4), 1);
  const std::vector<RowId> ids = ids_of(world().rank(), rows);
  const bool is_prefetched = GENERATE(false, true);
  if (is_prefetched) table.prefetch(ids);
  const IndexedRows gathered = is_prefetched ? table.gather_prefetched(ids) : table.gather(ids);
  const std::vector<double> fetched = values_of(device, gathered.table);
  const std::vector<std::uint32_t> index = copy_from(device, std::span(gathered.index, ids.size()));
  CHECK(gathered.table.rows <= 90);
  std::vector<float> gradients(gathered.table.rows * kWidth);
  bool has_right_rows = true;
  for (std::size_t i = 0; i < ids.size() * kWidth; ++i) {
    const std::size_t row = index[i / kWidth];
    has_right_rows &=
        fetched[row * kWidth + i % kWidth] == expected[ids[i / kWidth] * kWidth + i % kWidth];
    gradients[row * kWidth + i % kWidth] += float(1 + i % kWidth);
  }
  CHECK(has_right_rows);

  const Buffer<float> on_device = copy_to(device, gradients);
  table.apply(table.sum_gradients({on_device.data(), gathered.table.rows, kWidth}, {}),
              {kernels::Optimizer::sgd, 0.5F});
  for (int rank = 0; rank < world().size(); ++rank) {
    for (const RowId id : ids_of(rank, rows)) {
      for (std::size_t j = 0; j < kWidth; ++j) expected[id * kWidth + j] -= 0.5F * float(1 + j);
    }
  }
  MemoryArrays arrays = saved(world(), table);
  CHECK(relative_error(arrays.floats("model/table"), expected) < 1e-5);

  whole.load(arrays);
  CHECK((saved(alone, whole) == arrays));
  table.initialize(Random(5), 1);
  table.load(arrays);
  CHECK((saved(world(), table) == arrays));
}

TEST_CASE("a table that cannot fit is refused before it is allocated", "[store]") {
  CHECK_THROWS_WITH(store::ShardedTable(world(), {"table", 4'000'000'000, 4096}, std::nullopt),
                    says("MiB on this host"));
}

}  // namespace rondo::test
