// Checks that array files round-trip, and that damage is refused and never read as other values.
#include "io/array_file.hpp"

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

/// Random arrays and metadata, which can be written to a file and compared with one.
struct Contents {
  explicit Contents(std::uint64_t seed, std::size_t most_rows) {
    Dice dice(seed);
    shape = {1 + dice.below(most_rows), 1 + dice.below(12)};
    weights = dice.normal(shape[0] * shape[1]);
    keys.resize(dice.below(3) * 5);
    for (std::uint64_t& key : keys) key = dice.below(~std::size_t{0});
  }

  void write(const io::Path& path, io::Format format = io::kModelFormat) const {
    io::ArrayFileWriter file(path, format);
    file.metadata()["note"] = "größe";
    file.write("model/layer/weight", std::span(weights), shape);
    file.write("keys", keys);
    file.commit();
  }

  bool is_in(const io::Path& path) const {
    io::ArrayFileReader file(path);
    std::vector<float> read(weights.size());
    file.read("model/layer/weight", std::span(read), shape);
    return read == weights && file.read_vector<std::uint64_t>("keys") == keys &&
           file.metadata().at("note") == "größe";
  }

  std::vector<std::size_t> shape;
  std::vector<float> weights;
  std::vector<std::uint64_t> keys;
};

}  // namespace

TEST_CASE("arrays come back as they were written", "[io]") {
  const TempFolder folder;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Contents contents(seed, seed % 3 == 0 ? 100'000 : 5);
    contents.write(folder.path() / "a.h5");
    REQUIRE(contents.is_in(folder.path() / "a.h5"));
  }
}

TEST_CASE("a damaged file is refused, unless its contents are unchanged", "[io]") {
  const TempFolder folder;
  const Contents contents(1, 200);
  contents.write(folder.path() / "a.h5");
  const io::File original = io::File::open(folder.path() / "a.h5");
  const std::string bytes = original.read_text(0, original.size());

  Dice dice(2);
  int refused = 0;
  constexpr int rounds = 300;
  for (int round = 0; round < rounds; ++round) {
    std::string damaged = bytes;
    const std::size_t at = dice.below(bytes.size());
    if (round % 3 == 0) damaged[at] = static_cast<char>(damaged[at] ^ (1 << dice.below(8)));
    if (round % 3 == 1) damaged.resize(at);
    if (round % 3 == 2) std::fill_n(&damaged[at], std::min<std::size_t>(512, bytes.size() - at), 0);
    CAPTURE(round, at);
    try {
      const bool is_unchanged = contents.is_in(folder.write("b.h5", damaged).path());
      REQUIRE(is_unchanged);
    } catch (const Error& error) {
      REQUIRE(error.code() == ExitCode::bad_input);
      REQUIRE_THAT(error.what(), says("b.h5"));
      ++refused;
    }
  }
  CHECK(refused > rounds * 2 / 3);
}

TEST_CASE("a newer format version is refused with advice to upgrade", "[io]") {
  const TempFolder folder;
  Contents(0, 3).write(folder.path() / "a.h5",
                       {io::kModelFormat.name, io::kModelFormat.version + 1});
  CHECK_THROWS_WITH(io::ArrayFileReader(folder.path() / "a.h5"), says("use a newer one"));
}

TEST_CASE("a number in metadata is an integer only if it is whole and in range", "[io]") {
  for (const char* text : {"1e30", "-1", "-1.0", "2.5", "4294967296", "true", "null", "\"1\""})
    CHECK_THROWS_AS(io::Json::parse(text).get<std::uint32_t>(), io::Json::type_error);
  CHECK(io::Json::parse("4294967295").get<std::uint32_t>() == 4294967295U);
  CHECK(io::Json::parse("-7.0").get<int>() == -7);
  CHECK(io::Json::parse("18446744073709551615").get<std::uint64_t>() == UINT64_MAX);
  CHECK(io::Json::parse("-9223372036854775807").get<std::int64_t>() == -INT64_MAX);
  CHECK_THROWS_AS(io::Json::parse("18446744073709551616").get<std::uint64_t>(),
                  io::Json::type_error);
}

TEST_CASE("an unfinished file leaves nothing behind", "[io]") {
  const TempFolder folder;
  {
    io::ArrayFileWriter file(folder.path() / "a.h5", io::kModelFormat);
    file.begin("short", {io::ElementType::float32, {10}});
    CHECK_THROWS_WITH(file.commit(), says("0 of its 10 rows"));
  }
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace rondo::test
