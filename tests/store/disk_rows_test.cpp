// Tests the table on disk: the rows that it returns, the misses of its buffer, and its packs.
#include "store/disk_rows.hpp"

#include <set>

#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

using Gathers = std::vector<std::vector<RowId>>;
using store::DiskMode;

/// A table that one rank has to itself. Row i holds i, i + 1, and so on.
struct TableOnDisk {
  static constexpr store::RowsShape kShape{3000, 100};

  explicit TableOnDisk(DiskMode mode)
      : tier(folder.path(), io::Engine::automatic, mode),
        rows(store::make_disk_rows(alone.host, tier, reserved(), kShape)) {
    Buffer<float> storage;
    const MatrixView<float> values = matrix_in(storage, kShape.rows, kShape.columns);
    for (std::size_t i = 0; i < storage.size(); ++i)
      storage[i] = float(std::size_t{i / kShape.columns + i % kShape.columns});
    rows->write(0, Tensor::of(values));
    rows->publish();
  }

  io::DiskFile reserved() const {
    io::DiskFile file = tier.disk.scratch();
    file.reserve(kShape.bytes());
    return file;
  }

  /// Runs one window, checks every gathered value, and returns the number of rows read from disk.
  std::size_t run(const store::Window& window, const Gathers& gathers) const {
    const std::size_t before = tier.misses;
    if (rows->open_window(window)) {
      for (const std::vector<RowId>& ids : gathers) rows->announce(ids);
    }
    std::size_t wrong = 0;
    for (const std::vector<RowId>& ids : gathers) {
      const IndexedRows gathered = rows->gather(ids);
      for (std::size_t i = 0; i < ids.size() * kShape.columns; ++i) {
        const std::size_t row = i / kShape.columns;
        wrong += gathered.table.as<float>()(gathered.place_of(row), i % kShape.columns) ==
                         float(ids[row] + i % kShape.columns)
                     ? 0
                     : 1;
      }
    }
    CHECK(wrong == 0);
    return tier.misses - before;
  }

  TempFolder folder;
  comm::Cluster alone = cluster().alone();
  store::DiskTier tier;
  std::unique_ptr<store::LocalRows> rows;
};

/// Returns random gathers in which low ids are the most frequent. One in ten is empty.
Gathers skewed_gathers(std::size_t count, Dice& dice) {
  Gathers gathers(count);
  for (std::vector<RowId>& ids : gathers) {
    ids.resize(dice.chance(0.1F) ? 0 : dice.below(300));
    for (RowId& id : ids)
      id = static_cast<RowId>(dice.below(1 + dice.below(TableOnDisk::kShape.rows)));
  }
  return gathers;
}

TEST_CASE("rows from disk are right in every mode, with any buffer and room to pack", "[store]") {
  const DiskMode mode =
      GENERATE(DiskMode::automatic, DiskMode::packed, DiskMode::scattered, DiskMode::synchronous);
  TableOnDisk table(mode);
  Dice dice(1);
  for (const std::size_t slots : {1, 400, 1000, 5000}) {
    for (const std::size_t pack_bytes : {0, 200'000, 1 << 30})
      table.run({slots, pack_bytes}, skewed_gathers(8, dice));
    table.rows->release();
  }
  CHECK((table.tier.disk.counts().written_bytes > 0) ==
        (mode == DiskMode::automatic || mode == DiskMode::packed));
}

TEST_CASE("looking ahead misses less than recency does, and a large buffer only once a row",
          "[store]") {
  Dice dice(2);
  const Gathers gathers = skewed_gathers(store::Window::kMaxGathers, dice);
  std::set<RowId> distinct;
  std::size_t blind_misses = 0;
  TableOnDisk blind(DiskMode::scattered);
  for (const std::vector<RowId>& ids : gathers) {
    distinct.insert(ids.begin(), ids.end());
    blind_misses += blind.run({800}, {ids});
  }
  CHECK(TableOnDisk(DiskMode::scattered).run({800}, gathers) < 4 * blind_misses / 5);
  TableOnDisk roomy(DiskMode::scattered);
  CHECK(roomy.run({3000}, gathers) == distinct.size());
  CHECK(roomy.run({3000}, gathers) == 0);
}

TEST_CASE("a window that repeats is packed once", "[store]") {
  TableOnDisk table(DiskMode::packed);
  Dice dice(3);
  const std::array windows{skewed_gathers(10, dice), skewed_gathers(10, dice)};
  for (std::size_t pass = 0; pass < 3; ++pass) {
    for (std::size_t key = 0; key < windows.size(); ++key)
      table.run({700, 1U << 30U, key}, windows[key]);
    CHECK((table.tier.disk.counts().written_bytes.exchange(0) > 0) == (pass == 0));
    if (pass == 1) table.rows->release();
    table.run({900}, skewed_gathers(3, dice));
  }
}

}  // namespace
}  // namespace rondo::test
