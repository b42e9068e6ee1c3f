#include "table/arrow/columns.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <nlohmann/json.hpp>

#include "io/json.hpp"

namespace rondo::table {
namespace {

/// Returns a value from a schema's metadata: a count, and then keys and values with their lengths.
std::string_view find_metadata(const char* metadata, std::string_view key) {
  const auto take_number = [&] {
    std::uint32_t number = 0;
    std::memcpy(&number, std::exchange(metadata, metadata + sizeof(number)), sizeof(number));
    return number;
  };
  const auto take_text = [&] {
    const std::size_t size = take_number();
    return std::string_view(std::exchange(metadata, metadata + size), size);
  };
  for (std::size_t left = metadata != nullptr ? take_number() : 0; left > 0; --left) {
    const std::string_view name = take_text();
    if (const std::string_view value = take_text(); name == key) return value;
  }
  return {};
}

/// Drops the spaces around a cell, as the text reader does. Most cells are decided by their ends.
std::string_view trim_cell(std::string_view cell) {
  const auto may_be_space = [](char c) { return static_cast<signed char>(c) <= ' '; };
  if (cell.empty()) return "";
  return may_be_space(cell.front()) || may_be_space(cell.back()) ? io::trim(cell) : cell;
}

}  // namespace

ArrowColumns::ArrowColumns(const ArrowSchema& schema, std::size_t rows, const std::string& source)
    : type_(ArrowType::parse(schema, source)) {
  add_leaves(type_, "", {});
  put_index_first(find_metadata(schema.metadata, "pandas"), rows);
  for (Leaf& leaf : leaves_)
    leaf.name = leaf.name.starts_with("__index_level_") ? "" : std::string(io::trim(leaf.name));
}

void ArrowColumns::add_leaves(const ArrowType& record, const std::string& prefix,
                              const std::vector<std::size_t>& path) {
  for (std::size_t i = 0; i < record.children.size(); ++i) {
    const ArrowType& field = record.children[i];
    std::vector<std::size_t> longer = path;
    longer.push_back(i);
    if (field.kind == ArrowType::Kind::record) {
      add_leaves(field, prefix + field.name + '.', longer);
    } else {
      const bool is_dictionary = field.kind == ArrowType::Kind::dictionary;
      const ArrowType::Kind kind = (is_dictionary ? field.children[0] : field).kind;
      leaves_.push_back({prefix + field.name, longer, kind == ArrowType::Kind::string});
    }
  }
}

void ArrowColumns::put_index_first(std::string_view pandas_metadata, std::size_t rows) {
  const auto frame = nlohmann::json::parse(pandas_metadata, nullptr, /*allow_exceptions=*/false);
  if (!frame.is_object() || !frame.contains("index_columns")) return;
  std::size_t levels = 0;
  for (const nlohmann::json& level : frame["index_columns"]) {
    const auto has_number = [&](const char* key) {
      return level.contains(key) && level[key].is_number_integer();
    };
    const bool is_range =
        has_number("start") && has_number("step") && has_number("stop") && level.contains("name");
    const nlohmann::json& name = is_range ? level["name"] : level;
    if (!name.is_string()) continue;
    const auto next = leaves_.begin() + levels;
    const auto found = std::ranges::find(next, leaves_.end(), name.get<std::string>(), &Leaf::name);
    if (!is_range && found != leaves_.end()) {
      std::rotate(next, found, found + 1);
      ++levels;
    } else if (is_range && found == leaves_.end()) {
      // A part of a frame keeps the metadata of the whole, whose range is then not its own.
      const Sequence range{level["start"], level["step"]};
      const double length = (level["stop"].get<double>() - level["start"].get<double>()) /
                            level["step"].get<double>();
      if (std::ceil(length) != static_cast<double>(rows)) continue;
      leaves_.insert(next, {name, {}, false, range});
      ++levels;
    }
  }
}

void ArrowColumns::describe(Source::Info& info) const {
  for (const Leaf& leaf : leaves_) {
    if (leaf.is_string) info.string_columns.push_back(info.column_names.size());
    info.column_names.push_back(leaf.name);
  }
}

bool ArrowColumns::has_full_column(const ArrowArray& records) const {
  for (std::size_t i = 0; i < type_.children.size(); ++i) {
    if (type_.children[i].kind == ArrowType::Kind::integer && records.children[i]->null_count == 0)
      return true;
  }
  return false;
}

void ArrowConverter::convert(const ArrowArray& records, Range rows, std::size_t first_row,
                             std::vector<ColumnData>& result) {
  result.clear();
  for (const ArrowColumns::Leaf& leaf : columns_.leaves_) {
    Storage& storage = storage_[result.size()];
    if (leaf.sequence) {
      storage.integers.clear();
      for (std::size_t row = rows.begin; row < rows.end; ++row)
        storage.integers.push_back(leaf.sequence->start + leaf.sequence->step * (first_row + row));
      result.push_back({.integers = storage.integers.data()});
      continue;
    }
    storage.validity.assign(ceil_div(rows.size(), 8), 0xFF);
    const ArrowType* type = &columns_.type_;
    const ArrowArray* array = &records;
    std::size_t first = rows.begin;
    for (const std::size_t field : leaf.path) {
      first += array->offset;
      type = &type->children[field];
      array = array->children[field];
      storage.add_nulls({*type, *array}, first, rows.size());
    }
    result.push_back(storage.take({*type, *array}, first, rows.size()));
  }
}

void ArrowConverter::Storage::add_nulls(const ArrowValues& values, std::size_t first,
                                        std::size_t rows) {
  if (values.array.null_count == 0) return;
  for (std::size_t row = 0; row < rows; ++row) {
    const unsigned is_null = values.is_null(first + row) ? 1 : 0;
    validity[row / 8] &= static_cast<std::uint8_t>(~(is_null << (row % 8)));
  }
}

ColumnData ArrowConverter::Storage::take(const ArrowValues& values, std::size_t first,
                                         std::size_t rows) {
  using enum ArrowType::Kind;
  const ArrowType::Kind kind = values.type.kind;
  ColumnData column{.validity = validity.data()};
  if (kind == real) {
    reals.resize(rows);
    for (std::size_t row = 0; row < rows; ++row) reals[row] = values.real(first + row);
    column.reals = reals.data();
    return column;
  }
  if (kind == integer || kind == natural) {
    integers.resize(rows);
    for (std::size_t row = 0; row < rows; ++row) integers[row] = values.integer(first + row);
    column.integers = integers.data();
    if (kind == integer || std::ranges::none_of(integers, [](std::int64_t i) { return i < 0; }))
      return column;
  }
  if (kind != string) return take_as_text(values, first, rows);
  texts.resize(rows);
  // The stores below might alias the array's description, which the loop would then read anew for
  // each cell. They cannot alias copies.
  const ArrowType type{kind, values.type.width, values.type.extent};
  const ArrowArray array = values.array;
  const ArrowValues strings{type, array};
  std::string_view* const cells = texts.data();
  for (std::size_t row = 0; row < rows; ++row)
    cells[row] = column.is_valid(row) ? trim_cell(strings.bytes(first + row)) : "";
  return {.texts = texts.data()};
}

ColumnData ArrowConverter::Storage::take_as_text(const ArrowValues& values, std::size_t first,
                                                 std::size_t rows) {
  const ColumnData nulls{.validity = validity.data()};
  spelled.clear();
  ends.assign(1, 0);
  for (std::size_t row = 0; row < rows; ++row) {
    if (nulls.is_valid(row)) values.append_text(first + row, spelled);
    ends.push_back(spelled.size());
  }
  texts.resize(rows);
  for (std::size_t row = 0; row < rows; ++row)
    texts[row] = trim_cell({spelled.data() + ends[row], ends[row + 1] - ends[row]});
  return {.texts = texts.data()};
}

}  // namespace rondo::table
