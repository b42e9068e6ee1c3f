#include "gnn/graph/features/stored_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace rondo::gnn {

std::string spell_number(double value, std::string_view text) {
  const bool is_digits =
      !text.empty() &&
      text.find_first_not_of("0123456789", text[0] == '-' ? 1 : 0) == std::string_view::npos;
  const bool is_large = std::abs(value) > kExactInFloat;
  if (is_digits && (is_large || has_leading_zero(text))) return std::string(text);
  // Adding 0 turns -0 into 0.
  return is_large ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value) + 0.0F);
}

std::string_view Cell::spelled(std::string& buffer) const {
  if (!text.empty() || std::ranges::all_of(numbers, [](float x) { return std::isnan(x); }))
    return text;
  if (numbers.size() == 1) return buffer = spell_number(numbers.front());
  buffer.clear();
  for (const float x : numbers) (buffer += buffer.empty() ? '[' : ',') += spell_number(x);
  return buffer += ']';
}

Error impossible_value(const io::ArraySource& file, const std::string& array) {
  return bad_input("{}: its array {} holds an impossible value", file.origin(), array);
}

void StoredRowReader::check(const io::ArraySource& file, std::size_t type, RowLayout layout,
                            std::size_t rows) {
  const auto expect = [&](std::string_view name, io::ElementType element, std::size_t length) {
    file.expect(node_array(type, name), {element, {length}});
  };
  if (has_sparse_features(file, type)) {
    const std::size_t count = file.shape_of(node_array(type, "feature_values")).rows();
    expect(kSparseArrays.lengths, io::ElementType::uint32, rows);
    expect("feature_indices", io::ElementType::uint32, count);
    expect("feature_values", io::ElementType::float32, count);
  } else if (layout.numbers > 0) {
    file.expect(node_array(type, "features"), {io::ElementType::float32, {rows, layout.numbers}});
  }
  if (layout.texts == 0) return;
  expect(kTextArrays.lengths, io::ElementType::uint32, rows);
  expect("text", io::ElementType::uint8, file.shape_of(node_array(type, "text")).rows());
}

StoredRows StoredRowReader::next(std::size_t most) {
  const std::size_t rows = layout_.texts > 0 ? read_texts(most) : most;
  const MatrixView<float> numbers = matrix_in(numbers_, rows, layout_.numbers);
  if (has_sparse_features(file_, type_)) {
    read_sparse(numbers);
  } else if (layout_.numbers > 0) {
    file_.read_rows(node_array(type_, "features"), rows_, std::as_writable_bytes(numbers_.span()));
  }
  rows_ += rows;
  return {numbers, {cells_.data(), rows, layout_.texts}};
}

std::vector<std::uint32_t> StoredRowReader::read_lengths(const RaggedArrays& arrays,
                                                         std::size_t rows) {
  std::vector<std::uint32_t> lengths(rows);
  file_.read_rows(node_array(type_, arrays.lengths), rows_,
                  std::as_writable_bytes(std::span(lengths)));
  return lengths;
}

template <class T>
void StoredRowReader::read_elements(std::string_view array, std::size_t first,
                                    std::span<const std::uint32_t> lengths,
                                    std::vector<T>& elements) {
  const std::string name = node_array(type_, array);
  const std::size_t count = std::accumulate(lengths.begin(), lengths.end(), std::size_t{0});
  if (first + count > file_.shape_of(name).rows())
    throw bad_input("{}: its array {} has too few rows", file_.origin(), name);
  elements.resize(count);
  file_.read_rows(name, first, std::as_writable_bytes(std::span(elements)));
}

void StoredRowReader::read_sparse(MatrixView<float> numbers) {
  const std::vector<std::uint32_t> counts = read_lengths(kSparseArrays, numbers.rows);
  read_elements("feature_indices", non_zeros_, counts, indices_);
  read_elements("feature_values", non_zeros_, counts, values_);
  non_zeros_ += values_.size();
  if (!indices_.empty() && std::ranges::max(indices_) >= numbers.columns)
    throw impossible_value(file_, node_array(type_, "feature_indices"));
  std::ranges::fill(std::as_writable_bytes(numbers_.span()), std::byte{0});
  for (std::size_t row = 0, entry = 0; row < numbers.rows; ++row) {
    for (const std::size_t end = entry + counts[row]; entry < end; ++entry)
      numbers(row, indices_[entry]) = values_[entry];
  }
}

std::size_t StoredRowReader::read_texts(std::size_t most) {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;
  std::vector<std::uint32_t> lengths = read_lengths(kTextArrays, most);
  std::size_t rows = 0;
  for (std::size_t bytes = 0; rows < most && bytes < chunk_bytes;) bytes += lengths[rows++];
  lengths.resize(rows);
  read_elements("text", text_bytes_, lengths, text_);
  text_bytes_ += text_.size();

  cells_.clear();
  const char* next = text_.data();
  for (std::size_t row = 0; row < rows; ++row) {
    std::string_view rest(std::exchange(next, next + lengths[row]), lengths[row]);
    for (std::size_t end = 0; (end = rest.find('\0')) < rest.size(); rest.remove_prefix(end + 1))
      cells_.push_back(rest.substr(0, end));
    if (!rest.empty() || cells_.size() != (row + 1) * layout_.texts)
      throw impossible_value(file_, node_array(type_, "text"));
  }
  return rows;
}

}  // namespace rondo::gnn
