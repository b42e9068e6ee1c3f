// Which files of a folder are the parts of a table, and which folders are no table.
#include "io/table_folder.hpp"

#include <fmt/ranges.h>

#include "io/outputs.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

/// A folder that has a row in each of the named files.
class FolderOf : public TempFolder {
 public:
  explicit FolderOf(const std::vector<std::string>& names) {
    for (const std::string& name : names) write(name, "a,b\n1,2\n");
  }

  /// Returns the parts' names, each followed by its keys.
  std::string listed(const std::string& below = "") const {
    const std::string root = (path() / below).string();
    std::string text;
    for (const io::TablePart& part : io::list_parts(root)) {
      text += (text.empty() ? "" : " ") + io::Path(part.path).filename().string();
      for (const io::PartitionKey& key : part.keys)
        text += fmt::format("[{}|{}]", key.name, key.value);
    }
    return text;
  }
};

}  // namespace

TEST_CASE("a folder's parts come in natural order, without its markers", "[io]") {
  const FolderOf folder({"part-10.csv", "part-2.csv.gz", "part-002b.csv", "_SUCCESS", "_metadata",
                         ".part-2.csv.crc", "part-2.crc", "_temporary/0/part-3.csv", "README.md",
                         ".ipynb_checkpoints/part-2.csv", "part-1_$folder$"});
  folder.write("part-1.csv", "");
  CHECK(folder.listed() == "part-2.csv.gz part-002b.csv part-10.csv");
  CHECK(FolderOf({"000001_0", "000000_0.gz", "000000_0_copy_1"}).listed() ==
        "000000_0.gz 000000_0_copy_1 000001_0");
  CHECK(FolderOf({"2024/10/b.tsv", "2024/9/a.tsv"}).listed() == "a.tsv b.tsv");
}

TEST_CASE("parts that a later commit has replaced are no parts", "[io]") {
  const FolderOf folder({"old.csv", "new.csv"});
  folder.write("_committed_1", R"({"added":["old.csv"],"removed":[]})");
  folder.write("_committed_2", R"({"added":["new.csv"],"removed":["old.csv"]})");
  CHECK(folder.listed() == "new.csv");
}

TEST_CASE("the key=value levels above a part are its keys", "[io]") {
  const FolderOf folder(
      {"_at=9%3A30/city=S%C3%A3o 100%/a", "_at=10%3A00/city=__HIVE_DEFAULT_PARTITION__/b"});
  CHECK(folder.listed() == "a[_at|9:30][city|São 100%] b[_at|10:00][city|]");
  CHECK(folder.listed("_at=10%3A00/") == "b[_at|10:00][city|]");
  CHECK(FolderOf({"split=train/a", "split=test/b"}).listed() == "b[split|test] a[split|train]");
  CHECK(FolderOf({"seed=1/rows/a"}).listed("seed=1/rows") == "a");
}

TEST_CASE("a folder that is not one table is refused with the cause", "[io]") {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"_SUCCESS"}, "holds no part"},
      {{"train.csv", "test.csv", "README"},
       "test.csv and train.csv are named for different splits"},
      {{"train/part-0", "valid/part-0"}, "different splits"},
      {{"train.txt", "transform.h5"}, "it holds transform.h5"},
      {{"log.csv", "log.parquet"}, "different kinds of file"},
      {{"log.csv", "log.csv.gz"}, "copies of one part"},
      {{"day=1/part-0", "part-0"}, "different key=value levels"},
      {{"000000_0.snappy"}, "Hadoop"},
      {{"_delta_log/0.json", "part-0.parquet"}, "a Delta table"},
      {{".hoodie/hoodie.properties", "a.parquet"}, "a Hudi table"},
      {{"metadata/v1.metadata.json", "data/a.parquet"}, "an Iceberg table"},
      {{fmt::format("{}/part-0", fmt::join(std::vector(33, 'd'), "/"))}, "more than 32 levels"}};
  for (const auto& [names, cause] : cases) CHECK_THROWS_WITH(FolderOf(names).listed(), says(cause));

  CHECK_THROWS_WITH(FolderOf({"_delta_log/0.json", "day=1/a"}).listed("day=1"), says("Delta"));
  CHECK_THROWS_WITH(FolderOf({"metadata/v1.metadata.json", "data/a"}).listed("data"),
                    says("Iceberg"));
  const FolderOf linked({"sub/part-0"});
  std::filesystem::create_directory_symlink("..", linked.path() / "sub/up");
  CHECK_THROWS_WITH(linked.listed(), says("through a link"));
  const FolderOf broken({"part-0"});
  std::filesystem::create_symlink("gone", broken.path() / "part-1");
  CHECK_THROWS_WITH(broken.listed(), says("part-1: is a broken link"));
}

TEST_CASE("an output neither replaces nor becomes a part of an input", "[io]") {
  const FolderOf folder(
      {"log/day=1/part-0.csv", "elsewhere.csv", "run/settings.toml", "run/out.csv"});
  std::filesystem::create_symlink(folder.path() / "elsewhere.csv",
                                  folder.path() / "log/day=1/part-1.csv");
  const auto check = [&](const std::string& name) {
    const std::vector<io::Output> outputs{{folder.path() / name, io::FileKind::table}};
    io::check_outputs(outputs,
                      std::vector<std::string>{folder.path() / "log", folder.path() / "run"});
  };
  CHECK_THROWS_WITH(check("log/day=1/part-0.csv"), says("would overwrite a part"));
  CHECK_THROWS_WITH(check("elsewhere.csv"), says("would overwrite a part"));
  CHECK_THROWS_WITH(check("log/out.parquet"), says("would become a part"));
  for (const char* name : {"log.csv", "log/_results/out.csv", "run/out.csv"})
    CHECK_NOTHROW(check(name));
}

}  // namespace rondo::test
