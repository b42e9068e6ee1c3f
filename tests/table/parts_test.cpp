// Tables of several parts, and the tables that the writer makes, as they are read back.
#include "table/parts.hpp"

#include <array>
#include <cmath>

#include "core/parallel.hpp"
#include "io/decompress.hpp"
#include "io/outputs.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "table/layout.hpp"
#include "table/table_writer.hpp"

namespace rondo::test {
namespace {

std::unique_ptr<table::Source> open_with_header(const std::string& path) {
  const auto is_header = [](io::Cells cells) { return !io::is_number(cells[0]); };
  return table::open_table({&path, 1}, {.hints = {.is_header = is_header}});
}

/// Returns a table's names and rows, with a comma after each cell and a space after each row.
std::string text_of_table(const std::string& path) {
  const auto source = open_with_header(path);
  std::string text;
  for (const std::string& name : source->info().column_names) text += name + ',';
  for (table::Cursor cursor(*source, {0, 1}); cursor.next();) {
    REQUIRE(cursor.decode());
    text += ' ';
    for (std::size_t i = 0; i < cursor.width(); ++i) text.append(cursor.text(i)) += ',';
  }
  return text;
}

/// Writes the ids with the values 0, 0.5, 1 and so on, and hands the bytes over in odd pieces.
void write_ids(const io::Path& path, const std::vector<std::string>& ids, bool stays_text = false) {
  const table::TableEncoder encoder(path, {{{"id", stays_text}}, {"p"}});
  std::string bytes;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const std::array<std::string_view, 1> texts{ids[row]};
    encoder.append(bytes, texts, std::array{ids[row] == "bad" ? NAN : static_cast<float>(row) / 2});
  }
  const auto writer = table::TableWriter::open(encoder);
  for (std::size_t at = 0; at < bytes.size(); at += 4099)
    writer->write(std::string_view(bytes).substr(at, 4099));
  writer->commit();
}

}  // namespace

TEST_CASE("parts are aligned by name, and their keys are columns", "[table]") {
  const TempFolder folder;
  folder.write("day=1/part-0.csv", "\n");
  folder.write("day=1/part-1.csv", "a,b\n");
  folder.write("day=1/part-2.csv", "a,b\n1,x\n");
  folder.write("day=2/part-0.csv", "B,day,a\ny,7,2\n");
  folder.write("day=__HIVE_DEFAULT_PARTITION__/part-0.csv", "3,z\n4,w\n");
  CHECK(text_of_table(folder.path()) == "a,b,day, 1,x,1, 2,y,7, 3,z,, 4,w,,");

  const auto source = open_with_header(folder.path());
  table::Cursor cursor(*source, {0, 1});
  REQUIRE((cursor.next() && cursor.next()));
  CHECK(source->place(cursor.record()) == (folder.path() / "day=2/part-0.csv:2").string());

  folder.write("day=3/part-0.csv", "a,c\n5,v\n");
  CHECK_THROWS_WITH(text_of_table(folder.path()), says("day=3/part-0.csv: lacks the column 'b'"));
  folder.write("day=3/part-0.csv", "a,b,c\n5,v,6\n");
  CHECK_THROWS_WITH(text_of_table(folder.path()), says("day=3/part-0.csv: has the column 'c'"));
}

TEST_CASE("keys are no part of Criteo's rows, and hide no short row", "[table]") {
  const TempFolder folder;
  const table::Schema criteo = table::Schema::criteo();
  std::string rows;
  for (int row = 0; row < 9; ++row) {
    rows += '1';
    for (int i = 0; i < 39; ++i) rows += i < 13 ? "\t5" : "\tab12cd34";
    rows += '\n';
  }
  folder.write("part", rows + "1\t5\n");
  const table::InputFile input{
      "part", io::File::open(folder.path() / "part"), true, {{"day", "3"}}};
  const table::LayoutOptions options;
  const auto source = table::open_source(input, table::expecting(criteo, options));
  CHECK(table::detect_layout(*source, criteo, options).describe_ignored() ==
        ", ignoring column 41");

  table::Cursor cursor(*source, {0, 1});
  for (int i = 0; i < 10; ++i) REQUIRE(cursor.next());
  CHECK_FALSE(cursor.decode());
  CHECK(cursor.note().problem == "the row has 2 columns, not 40");
}

TEST_CASE("a file without its descriptor is read until it is replaced", "[io]") {
  const TempFolder folder;
  folder.write("a", "0123456789");
  io::File file = io::File::open(folder.path() / "a");
  file.release_descriptor();
  const io::File slice = io::File::slice(std::make_shared<io::File>(file.duplicate()), {2, 7});
  CHECK(slice.read_head(100) == "23456");
  CHECK(io::decompress(slice)->peek(100).size() == 5);
  folder.write("a", "another length");
  CHECK_THROWS_WITH(file.read_head(4), says("changed while it was in use"));
}

TEST_CASE("each format of results is read back, and may be replaced", "[table]") {
  const TempFolder folder;
  for (const char* name :
       {"a.csv", "a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zst", "a.csv.lz4", "a.PARQUET"}) {
    const io::Path path = folder.path() / name;
    write_ids(path, {"007", "a,\"b\"", "", "bad", "-3fK_x"});
    CHECK(text_of_table(path) == "id,p, 007,0, a,\"b\",0.5, ,1, bad,, -3fK_x,2,");
    CHECK(io::decompress(io::File::open(path))->is_compressed() ==
          (io::without_compression(path) != path));
    CHECK(io::is_of_kind(path, io::FileKind::table));
  }
}

TEST_CASE("only a CSV file disarms formulas", "[table]") {
  const TempFolder folder;
  const std::vector<std::string> ids{"=A1", "@SUM(A1)", "-2+3", "@anna", "-1e+5"};
  write_ids(folder.path() / "a.csv", ids);
  CHECK(text_of_table(folder.path() / "a.csv") ==
        "id,p, '=A1,0, '@SUM(A1),0.5, '-2+3,1, @anna,1.5, -1e+5,2,");
  write_ids(folder.path() / "a.parquet", ids);
  CHECK(text_of_table(folder.path() / "a.parquet") ==
        "id,p, =A1,0, @SUM(A1),0.5, -2+3,1, @anna,1.5, -1e+5,2,");
}

TEST_CASE("ids are integers in Parquet if that keeps every one of them", "[table]") {
  const TempFolder folder;
  const io::Path path = folder.path() / "a.parquet";
  const auto is_string = [&](const std::string& first, const std::string& second,
                             bool stays_text = false) {
    write_ids(path, {first, second}, stays_text);
    CHECK(text_of_table(path) == fmt::format("id,p, {},0, {},0.5,", first, second));
    return !open_with_header(path)->info().string_columns.empty();
  };
  CHECK_FALSE(is_string("-9223372036854775808", ""));
  CHECK_FALSE(is_string("1", "18446744073709551615"));
  CHECK(is_string("-1", "18446744073709551615"));
  CHECK(is_string("1", "007"));
  CHECK(is_string("1", "2", /*stays_text=*/true));
}

TEST_CASE("threads read the chunks of row groups in any order", "[table]") {
  const TempFolder folder;
  std::vector<std::string> ids;
  for (std::size_t row = 0; row < 30'000; ++row) ids.push_back(fmt::format("{:0200}", row));
  write_ids(folder.path() / "a.parquet", ids);
  const table::InputFile input{"a", io::File::open(folder.path() / "a.parquet")};
  const auto source = table::open_source(input, {});
  const std::size_t chunks = source->info().chunks;
  REQUIRE(source->info().groups.size() == 2);
  REQUIRE(chunks > 10);

  std::vector<std::vector<std::string>> found(chunks);
  on_threads(2, [&](std::size_t thread) {
    for (std::size_t i = thread; i < chunks; i += 2) {
      const std::size_t chunk = i < 6 ? i : chunks - 1 - (i - 6);
      for (table::Cursor cursor(*source, {chunk, chunk + 1}); cursor.next() && cursor.decode();)
        found[cursor.chunk()].emplace_back(cursor.text(0));
    }
  });
  std::vector<std::string> all;
  for (const auto& chunk : found) all.insert(all.end(), chunk.begin(), chunk.end());
  CHECK((all == ids));
}

}  // namespace rondo::test
