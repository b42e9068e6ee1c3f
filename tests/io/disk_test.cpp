// Checks direct reads and writes against bytes in memory, with io_uring and with threads.
#include "io/disk.hpp"

#include <numeric>

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

std::vector<std::byte> random_bytes(std::size_t size, Dice& dice) {
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(dice.below(256));
  return bytes;
}

/// Reads the extents, and returns how many arrived in order and with the bytes of `contents`.
std::size_t count_right(io::Disk& disk, const io::DiskFile& file,
                        const std::vector<io::Extent>& extents, std::span<const std::byte> contents,
                        const io::ReadPolicy& policy) {
  std::size_t right = 0;
  io::ExtentReader(disk).read(
      file, extents.size(), [&](std::size_t i) { return extents[i]; },
      [&](std::size_t i, std::span<const std::byte> bytes) {
        const auto expected = contents.subspan(extents[i].offset, extents[i].size);
        if (i == right && std::ranges::equal(bytes, expected)) ++right;
      },
      policy);
  return right;
}

TEST_CASE("extents of any size and place are read in order, and merged", "[io]") {
  const TempFolder folder;
  io::Disk disk(folder.path(), GENERATE(io::Engine::automatic, io::Engine::threads));
  Dice dice(1);
  const std::vector<std::byte> contents = random_bytes(3 * io::ExtentReader::kStagingBytes, dice);
  const io::DiskFile file = disk.scratch();
  file.buffered.write(0, contents);
  file.write_back();

  std::vector<io::Extent> extents{{3, io::ExtentReader::kStagingBytes + 5}};
  for (std::size_t at = extents[0].size + 3; at + 30'000 < contents.size();
       at += extents.back().size) {
    at += dice.chance(0.5) ? 0 : dice.below(20'000);
    extents.push_back({at, 1 + dice.below(5000)});
  }
  CHECK(count_right(disk, file, extents, contents, {.depth = 1, .merges = false}) ==
        extents.size());
  CHECK(disk.counts().reads.exchange(0) == extents.size());
  CHECK(count_right(disk, file, extents, contents, {.gap = 0}) == extents.size());
  const std::size_t adjacent = disk.counts().reads.exchange(0);
  CHECK(adjacent < 2 * extents.size() / 3);
  CHECK(count_right(disk, file, extents, contents, {}) == extents.size());
  CHECK(disk.counts().reads < adjacent);
}

TEST_CASE("a short or failed read is an error", "[io]") {
  const TempFolder folder;
  io::Disk disk(folder.path(), GENERATE(io::Engine::automatic, io::Engine::threads));
  const std::vector<std::byte> contents(4 * io::kPageBytes);
  io::DiskFile file = disk.scratch();
  file.buffered.write(0, contents);
  const std::vector<io::Extent> extents{{0, 400}, {3 * io::kPageBytes - 100, 400}};
  REQUIRE(count_right(disk, file, extents, contents, {}) == 2);

  file.buffered.truncate(GENERATE(std::size_t{0}, 3 * io::kPageBytes));
  CHECK_THROWS_WITH(count_right(disk, file, extents, contents, {}), says("ends too soon"));
  file.direct = io::File::open("/proc/self/mem");  // Its first page is not mapped.
  CHECK_THROWS_WITH(count_right(disk, file, extents, contents, {}), says("cannot read"));
}

TEST_CASE("interleaved appends reach their own regions", "[io]") {
  const TempFolder folder;
  io::Disk disk(folder.path(), GENERATE(io::Engine::automatic, io::Engine::threads));
  Dice dice(2);
  constexpr std::size_t piece = 400;
  constexpr std::size_t pieces = 10'000;
  const std::vector<std::uint64_t> starts{0, 1U << 22U, 2U << 22U};
  const std::vector<std::byte> contents = random_bytes(3U << 22U, dice);
  const io::DiskFile file = disk.scratch();
  io::RegionWriter writer(disk, file, starts);
  for (std::size_t i = 0; i < pieces * starts.size(); ++i) {
    writer.append(i % 3, std::span(contents).subspan(starts[i % 3] + i / 3 * piece, piece));
  }
  writer.finish();
  constexpr std::size_t size = piece * pieces;
  CHECK(count_right(disk, file, {{starts[0], size}, {starts[1], size}, {starts[2], size}}, contents,
                    {}) == 3);
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace rondo::test
