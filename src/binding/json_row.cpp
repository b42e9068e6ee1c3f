#include "binding/json_row.hpp"

#include <nlohmann/json.hpp>

#include "io/json.hpp"

namespace rondo::binding {
namespace {

/// Appends a value in the spelling of `table::ArrowValues`.
void append_cell(const io::Json& cell, bool is_in_list, std::string& text) {
  const std::size_t start = text.size();
  table::NumberDigits digits;
  if (cell.is_number_float()) {
    text += table::spell_number(cell.get<double>(), digits);
  } else if (cell.is_string()) {
    text += cell.get_ref<const std::string&>();
  } else if (cell.is_object()) {
    table::append_timestamp(cell.at("microseconds"), 1'000'000, text);
  } else if (cell.is_array()) {
    text += '[';
    for (const io::Json& item : cell) {
      if (text.size() > start + 1) text += ',';
      append_cell(item, /*is_in_list=*/true, text);
    }
    text += ']';
  } else if (!cell.is_null() || is_in_list) {
    text += cell.dump();
  }
  if (is_in_list && (cell.is_string() || cell.is_object())) table::quote_as_json(text, start);
}

class JsonRow final : public table::Source {
 public:
  JsonRow(std::string name, const io::Json& row)
      : Source({.name = std::move(name), .format = "in memory", .chunks = 1}) {
    for (const io::Json& column : row.at(0))
      info_.column_names.emplace_back(io::trim(column.get_ref<const std::string&>()));
    if (!info_.has_names()) throw bad_input("{}: has no column", info_.name);
    cells_.resize(info_.width());
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      append_cell(row.at(1).at(i), /*is_in_list=*/false, cells_[i]);
      texts_.push_back(io::trim(cells_[i]));
    }
  }

  std::unique_ptr<table::Reader> read(Range /*chunks*/) const override {
    return std::make_unique<RowReader>(texts_);
  }

 private:
  class RowReader final : public table::Reader {
   public:
    explicit RowReader(std::span<const std::string_view> cells) : unread_(cells) {}

    bool next(table::Batch& batch) override {
      if (unread_.empty()) return false;
      batch.rows = 1;
      for (const std::string_view& cell : std::exchange(unread_, {}))
        batch.columns.push_back({.texts = &cell});
      return true;
    }

   private:
    std::span<const std::string_view> unread_;
  };

  std::vector<std::string> cells_;
  std::vector<std::string_view> texts_;  // They are the cells without the spaces around them.
};

}  // namespace

std::unique_ptr<table::Source> open_json_row(std::string name, std::string_view json) {
  return std::make_unique<JsonRow>(std::move(name), io::Json::parse(json));
}

}  // namespace rondo::binding
