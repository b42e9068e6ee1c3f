// Arrow's values as cells. The arrays here are built by hand, in the layouts that data frames have
// and that the Parquet module never hands over. tests/cli/test_tables.py covers the others.
#include <array>
#include <bit>
#include <deque>

#include "support/catch.hpp"
#include "table/arrow/columns.hpp"

namespace rondo::test {
namespace {

/// Owns the memory of the schemas and arrays that it makes.
class ArrowMaker {
 public:
  struct Field {
    ArrowSchema* schema;
    ArrowArray* array;
  };

  template <class T>
  const void* buffer(const std::vector<T>& values) {
    return bytes_
        .emplace_back(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T))
        .data();
  }

  Field field(const char* name, const char* format, std::int64_t offset,
              std::vector<const void*> buffers, const std::vector<Field>& children = {}) {
    std::vector<ArrowSchema*>& schemas = child_schemas_.emplace_back();
    std::vector<ArrowArray*>& arrays = child_arrays_.emplace_back();
    for (const Field& child : children) {
      schemas.push_back(child.schema);
      arrays.push_back(child.array);
    }
    schemas_.push_back({.format = format,
                        .name = name,
                        .n_children = std::ssize(schemas),
                        .children = schemas.data()});
    arrays_.push_back({.null_count = -1,
                       .offset = offset,
                       .buffers = buffers_.emplace_back(std::move(buffers)).data(),
                       .children = arrays.data()});
    return {&schemas_.back(), &arrays_.back()};
  }

  /// Returns the names and the cells of a table that has this one field, with a bar after each.
  std::string cells(Field column, std::size_t rows) {
    const Field root = field("", "+s", 0, {nullptr}, {column});
    const table::ArrowColumns columns(*root.schema, rows, "frame");
    table::Source::Info info;
    columns.describe(info);
    table::ArrowConverter converter(columns);
    std::vector<table::ColumnData> data;
    converter.convert(*root.array, {0, rows}, 0, data);
    std::string text;
    for (std::size_t i = 0; i < data.size(); ++i) {
      text += info.column_names[i] + '|';
      for (std::size_t row = 0; row < rows; ++row) {
        if (data[i].texts != nullptr) {
          text += data[i].texts[row];
        } else if (data[i].is_valid(row)) {
          text += std::to_string(data[i].integers[row]);
        }
        text += '|';
      }
    }
    return text;
  }

 private:
  std::deque<std::string> bytes_;
  std::deque<std::vector<const void*>> buffers_;
  std::deque<ArrowSchema> schemas_;
  std::deque<ArrowArray> arrays_;
  std::deque<std::vector<ArrowSchema*>> child_schemas_;
  std::deque<std::vector<ArrowArray*>> child_arrays_;
};

template <class Append, class... Arguments>
std::string appended(const Append& append, const Arguments&... arguments) {
  std::string text;
  append(arguments..., text);
  return text;
}

}  // namespace

TEST_CASE("Arrow's layouts are read with offsets and nulls at every level", "[table]") {
  ArrowMaker make;
  const auto bits = [&](std::uint8_t mask) { return make.buffer(std::vector{mask}); };
  const auto words = make.field(
      "w", "U", 1, {bits(0b0111), make.buffer<std::int64_t>({0, 1, 4, 7, 7}), "x a b\"c"});
  CHECK(make.cells(words, 3) == "w|a|b\"c||");

  const auto codes =
      make.field("d", "c", 1, {bits(0b11011), make.buffer<std::int8_t>({0, 1, 99, 2, 0})});
  codes.schema->dictionary = words.schema;
  codes.array->dictionary = words.array;
  CHECK(make.cells(codes, 4) == "d|b\"c|||a|");
  CHECK(make.cells(make.field("l", "+L", 0, {bits(0b101), make.buffer<std::int64_t>({0, 3, 3, 3})},
                              {codes}),
                   3) == R"(l|["b\"c",null,null]||[]|)");

  const void* const views = make.buffer<std::uint32_t>({2, 'h' + 256 * 'i', 0, 0, 13, 0, 1, 2});
  CHECK(make.cells(make.field("v", "vu", 0, {nullptr, views, "", "..thirteen long"}), 2) ==
        "v|hi|thirteen long|");

  const auto numbers =
      make.field("n", "s", 1, {bits(0b1110111), make.buffer<std::int16_t>({9, 1, -2, 3, 4, 5, 6})});
  CHECK(make.cells(make.field("f", "+w:2", 1, {nullptr}, {numbers}), 2) == "f|[null,4]|[5,6]|");
  CHECK(make.cells(make.field("s", "+s", 1, {bits(0b10111)}, {numbers}), 4) == "s.n|-2|||5|");

  const void* const times = make.buffer<std::int64_t>({-86'400'000, 1500});
  CHECK(make.cells(make.field("t", "tdm", 0, {nullptr, times}), 1) == "t|1969-12-31|");
  CHECK(make.cells(make.field("t", "tss:Asia/Tokyo", 1, {nullptr, times}), 1) ==
        "t|1970-01-01 00:25:00|");
  CHECK_THROWS_WITH(make.cells(make.field("u", "+ud:0", 0, {nullptr}), 0),
                    says("frame: column 'u' has the Arrow type"));
}

TEST_CASE("a number has one spelling, whatever its type", "[table]") {
  table::NumberDigits digits;
  CHECK(table::spell_number(7.0, digits) == "7");
  CHECK(table::spell_number(-0.0, digits) == "0");
  CHECK(table::spell_number(1e16, digits) == "10000000000000000");
  CHECK(table::spell_number(-1e20, digits) == "-100000000000000000000");
  CHECK(table::spell_number(0.1, digits) == "0.1");
  CHECK(table::widen_float(0.1F) == 0.1);
  CHECK(table::widen_float(123456789.0F) == 123456790);
  CHECK(table::widen_half(0x2E66) == 0.1);
  CHECK(table::widen_half(0xFBFF) == -65500);
  CHECK(table::widen_half(0x2400) == 0.01563);
  CHECK(table::widen_half(1) == 6e-8);

  const auto decimal = [](std::int64_t units, std::int64_t scale) {
    const auto bytes =
        std::bit_cast<std::array<char, 16>>(std::array<std::int64_t, 2>{units, units < 0 ? -1 : 0});
    return appended(table::append_decimal, std::string_view(bytes.data(), bytes.size()), scale);
  };
  CHECK(decimal(1250, 2) == "12.50");
  CHECK(decimal(-5, 3) == "-0.005");
  CHECK(decimal(700, 2) == "7");
  CHECK(decimal(0, 2) == "0");
  CHECK(decimal(0, -2) == "0");
  CHECK(decimal(-4'294'967'296, -2) == "-429496729600");
}

TEST_CASE("times and bytes are spelled as text", "[table]") {
  CHECK(appended(table::append_timestamp, -1, 1000) == "1969-12-31 23:59:59.999");
  CHECK(appended(table::append_timestamp, 1'714'571'100'000'020'000, 1'000'000'000) ==
        "2024-05-01 13:45:00.000020");
  CHECK(appended(table::append_timestamp, INT64_MAX, 1).empty());
  CHECK(appended(table::append_date, 2'932'896, 1) == "9999-12-31");
  CHECK(appended(table::append_binary, "Zoë", false) == "Zoë");
  CHECK(appended(table::append_binary, "a\xC3", false) == "61c3");
  CHECK(appended(table::append_binary, "0123456789abcdef", true) ==
        "30313233-3435-3637-3839-616263646566");
}

}  // namespace rondo::test
