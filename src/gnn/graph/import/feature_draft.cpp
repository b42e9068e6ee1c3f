#include "gnn/graph/import/feature_draft.hpp"

#include <algorithm>
#include <iterator>
#include <limits>

#include "core/vectorize.hpp"

namespace rondo::gnn {
namespace {

/// A narrower matrix is stored dense, whatever it holds.
constexpr std::size_t kLeastSparseWidth = 32;
constexpr std::size_t kTextChunkBytes = std::size_t{1} << 20U;

RONDO_VECTORIZED void count_row(std::span<const float> row, std::uint32_t* __restrict gaps,
                                std::uint32_t* __restrict zeros, std::uint32_t* __restrict ones,
                                float* __restrict least, float* __restrict most) {
  const float* __restrict values = row.data();
  for (std::size_t j = 0, width = row.size(); j < width; ++j) {
    const float x = values[j];
    gaps[j] += __builtin_isnan(x) != 0 ? 1U : 0U;
    zeros[j] += x == 0 ? 1U : 0U;
    ones[j] += x == 1 ? 1U : 0U;
    least[j] = x < least[j] ? x : least[j];
    most[j] = x > most[j] ? x : most[j];
  }
}

template <class T>
void append_values(io::ArraySink& file, std::vector<T>& values) {
  file.append(std::as_bytes(std::span(values)));
  values.clear();
}

}  // namespace

void NumberCounts::add(std::span<const float> row) {
  if (rows_++ == 0) {
    gaps_ = zeros_ = ones_ = std::vector<std::uint32_t>(row.size());
    least_.assign(row.size(), std::numeric_limits<float>::infinity());
    most_.assign(row.size(), -std::numeric_limits<float>::infinity());
  }
  count_row(row, gaps_.data(), zeros_.data(), ones_.data(), least_.data(), most_.data());
}

NumberCounts::Of NumberCounts::operator[](std::size_t column) const {
  const std::size_t filled = rows_ - gaps_[column];
  const std::size_t non_zeros = filled - zeros_[column];
  return {filled,         gaps_[column], non_zeros, non_zeros == ones_[column],
          least_[column], most_[column]};
}

void FeatureDraft::add_text(std::size_t column, std::string_view text) {
  texts_.push_back({static_cast<NodeId>(rows()), static_cast<std::uint32_t>(column),
                    static_cast<std::uint32_t>(text.size())});
  bytes_.append(text);
  columns[column].text_bytes += text.size();
}

void FeatureDraft::append(std::span<const float> numbers) {
  counts_.add(numbers);
  numbers_.append(numbers);
}

std::vector<float> FeatureDraft::row(NodeId node) const {
  std::vector<float> values(counts_.width());
  numbers_.read(node * values.size(), values);
  return values;
}

void FeatureDraft::for_each_chunk(const std::function<void(MatrixView<const float>)>& visit) const {
  const std::size_t width = counts_.width();
  if (width == 0) return;
  numbers_.for_each_chunk(
      [&](std::span<const float> chunk) {
        visit({chunk.data(), chunk.size() / width, width});
      },
      width);
}

void FeatureDraft::for_each_text(
    const std::function<void(const Text&, std::string_view)>& visit) const {
  std::vector<char> buffer;
  Range held;
  std::size_t first = 0;
  texts_.for_each_chunk([&](std::span<const Text> chunk) {
    for (const Text& text : chunk) {
      if (first + text.bytes > held.end) {
        held = {first, std::min(bytes_.size(), first + text.bytes + kTextChunkBytes)};
        bytes_.read(held, buffer);
      }
      visit(text, {buffer.data() + (first - held.begin), text.bytes});
      first += text.bytes;
    }
  });
}

std::vector<SampledColumn> FeatureDraft::sample(std::span<const std::size_t> wanted,
                                                std::span<const NodeId> nodes) const {
  std::vector<SampledColumn> samples(wanted.size());
  std::vector<SampledColumn*> with_text(columns.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    samples[i].width = columns[wanted[i]].numbers.size();
    samples[i].numbers.reserve(samples[i].width * nodes.size());
    if (columns[wanted[i]].text_bytes == 0) continue;
    samples[i].texts.resize(nodes.size());
    with_text[wanted[i]] = &samples[i];
  }
  for (const NodeId node : nodes) {
    const std::vector<float> values = row(node);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::span<const float> own = columns[wanted[i]].numbers.of(std::span(values));
      samples[i].numbers.insert(samples[i].numbers.end(), own.begin(), own.end());
    }
  }
  if (std::ranges::count(with_text, nullptr) == std::ssize(with_text)) return samples;
  std::size_t place = 0;
  for_each_text([&](const Text& entry, std::string_view text) {
    while (place < nodes.size() && nodes[place] < entry.node) ++place;
    if (place < nodes.size() && nodes[place] == entry.node && with_text[entry.column] != nullptr)
      with_text[entry.column]->texts[place] = text;
  });
  return samples;
}

void FeatureDraft::write(io::ArraySink& file, std::size_t type) const {
  FeatureColumns stored;
  std::vector<std::size_t> kept;
  std::size_t entries = 0;
  for (const ColumnDraft& draft : columns) {
    FeatureColumn& column = stored.all.emplace_back(draft.column);
    column.has_text = draft.text_bytes > 0 && !column.is_dropped;
    std::size_t gaps = 0;
    for (std::size_t j = draft.numbers.begin; j < draft.numbers.end; ++j) gaps += counts_[j].gaps;
    if (column.is_dropped || gaps == rows() * draft.numbers.size()) continue;
    column.width = draft.numbers.size();
    column.has_gaps = gaps > 0;
    for (std::size_t j = draft.numbers.begin; j < draft.numbers.end; ++j) {
      kept.push_back(j);
      entries += counts_[j].gaps + counts_[j].non_zeros;
    }
  }
  stored.save(file, node_array(type, "columns"));
  // An entry of a sparse matrix takes twice the bytes, so this at least halves the size.
  if (kept.size() >= kLeastSparseWidth && 4 * entries <= rows() * kept.size()) {
    write_sparse(file, type, kept, entries);
  } else if (!kept.empty()) {
    write_dense(file, type, kept);
  }
  if (stored.layout().texts > 0) write_texts(file, type, stored);
}

void FeatureDraft::write_dense(io::ArraySink& file, std::size_t type,
                               std::span<const std::size_t> kept) const {
  file.begin(node_array(type, "features"), {io::ElementType::float32, {rows(), kept.size()}});
  std::vector<float> values;
  for_each_chunk([&](MatrixView<const float> chunk) {
    if (kept.size() == chunk.columns)
      return file.append(std::as_bytes(std::span(chunk.data, chunk.rows * chunk.columns)));
    for (std::size_t i = 0; i < chunk.rows; ++i) {
      for (const std::size_t j : kept) values.push_back(chunk(i, j));
    }
    append_values(file, values);
  });
}

void FeatureDraft::write_sparse(io::ArraySink& file, std::size_t type,
                                std::span<const std::size_t> kept, std::size_t entries) const {
  std::vector<std::uint32_t> lengths;
  std::vector<std::uint32_t> indices;
  io::Spool<float> values(scratch_dir_);
  file.begin(node_array(type, "feature_indices"), {io::ElementType::uint32, {entries}});
  for_each_chunk([&](MatrixView<const float> chunk) {
    const std::size_t* const places = kept.data();
    for (std::size_t i = 0; i < chunk.rows; ++i) {
      const float* const numbers = chunk.row(i);
      const std::size_t before = indices.size();
      for (std::size_t j = 0, width = kept.size(); j < width; ++j) {
        if (numbers[places[j]] == 0) continue;
        indices.push_back(static_cast<std::uint32_t>(j));
        values.push_back(numbers[places[j]]);
      }
      lengths.push_back(static_cast<std::uint32_t>(indices.size() - before));
    }
    append_values(file, indices);
  });
  file.begin(node_array(type, "feature_values"), {io::ElementType::float32, {entries}});
  values.for_each_chunk([&](std::span<const float> chunk) { file.append(std::as_bytes(chunk)); });
  file.write(node_array(type, kSparseArrays.lengths), lengths);
}

void FeatureDraft::write_texts(io::ArraySink& file, std::size_t type,
                               const FeatureColumns& stored) const {
  const std::vector<ColumnPlace> places = stored.places();
  const std::size_t width = stored.layout().texts;
  std::size_t bytes = rows() * width;
  for (std::size_t i = 0; i < columns.size(); ++i)
    bytes += places[i].text ? columns[i].text_bytes : 0;
  file.begin(node_array(type, "text"), {io::ElementType::uint8, {bytes}});

  std::vector<std::uint32_t> lengths(rows(), static_cast<std::uint32_t>(width));
  std::vector<char> buffer;
  // A zero byte ends each cell. This ends all cells before the one with a given number.
  std::size_t ended = 0;
  const auto end_cells_before = [&](std::size_t cell) {
    for (; ended < cell; ++ended) {
      buffer.push_back('\0');
      if (buffer.size() >= kTextChunkBytes) append_values(file, buffer);
    }
  };
  for_each_text([&](const Text& entry, std::string_view text) {
    const std::optional<std::size_t> place = places[entry.column].text;
    if (!place) return;
    end_cells_before(entry.node * width + *place);
    std::ranges::replace_copy(text, std::back_inserter(buffer), '\0', ' ');
    lengths[entry.node] += entry.bytes;
  });
  end_cells_before(rows() * width);
  append_values(file, buffer);
  file.write(node_array(type, kTextArrays.lengths), lengths);
}

}  // namespace rondo::gnn
