#include "ctr/data/record_format.hpp"

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(RowId) == 4);

using Length = std::uint32_t;

// These two copy values to or from a record, and move its pointer past them.

template <class T>
void put(std::byte*& to, const T* values, std::size_t count = 1) {
  to = std::copy_n(reinterpret_cast<const std::byte*>(values), count * sizeof(T), to);
}

template <class T>
void take(const std::byte*& from, T* values, std::size_t count = 1) {
  std::copy_n(from, count * sizeof(T), reinterpret_cast<std::byte*>(values));
  from += count * sizeof(T);
}

/// Writes the low `bytes` of each id, and may write up to three bytes more.
void put_ids(std::byte*& to, std::span<const RowId> ids, std::size_t bytes) {
  std::byte* next = to;
  for (const RowId id : ids) {
    std::memcpy(next, &id, sizeof(id));
    next += bytes;
  }
  to = next;
}

/// Loads the four bytes that end with each id, which lie inside the record since its size comes
/// first, and shifts out those that precede the id.
void take_ids(const std::byte*& from, std::span<RowId> ids, std::size_t bytes) {
  const std::byte* end = from;
  const std::size_t shift = 8 * (sizeof(RowId) - bytes);
  for (RowId& id : ids) {
    end += bytes;
    RowId word = 0;
    std::memcpy(&word, end - sizeof(word), sizeof(word));
    id = word >> shift;
  }
  from = end;
}

bool is_bad_row(const std::byte* record) { return record_at(record).size() == sizeof(Length); }

}  // namespace

RecordFormat::RecordFormat(const table::Transform& transform, std::size_t carried_columns)
    : has_weight_(!transform.schema().weight.empty()),
      labels_(transform.schema().labels.size()),
      targets_(labels_ + (has_weight_ ? 1 : 0)),
      numbers_(transform.shape().numbers),
      singles_(transform.shape().singles),
      bags_(transform.shape().bags.size()),
      id_bytes_(ceil_div(std::bit_width(transform.table_rows()), 8)),
      carried_(carried_columns) {}

RecordFormat::Encoder::Encoder(const RecordFormat& format, const table::Transform& transform)
    : format_(format),
      transform_(transform),
      floats_(format.targets_ + format.numbers_),
      lengths_(format.bags_) {}

Record RecordFormat::Encoder::encode(const table::Row* row) {
  static constexpr Length bad_row = sizeof(Length);
  if (row == nullptr) return std::as_bytes(std::span(&bad_row, 1));
  std::ranges::copy(row->labels, floats_.begin());
  if (format_.has_weight_) floats_[format_.labels_] = row->weight;
  ids_.resize(format_.singles_);
  transform_.encode_singles(*row, std::span(floats_).subspan(format_.targets_), ids_);
  for (std::size_t bag = 0; bag < lengths_.size(); ++bag) {
    const std::size_t before = ids_.size();
    transform_.encode_bag(*row, bag, ids_);
    lengths_[bag] = static_cast<Length>(ids_.size() - before);
  }
  const std::span carried(row->carried);

  std::size_t bytes = sizeof(Length) * (1 + lengths_.size() + carried.size()) +
                      sizeof(float) * floats_.size() + format_.id_bytes_ * ids_.size();
  for (const std::string_view cell : carried) bytes += cell.size();
  record_.reset(bytes + sizeof(RowId));
  std::byte* to = record_.data();
  const auto size = static_cast<Length>(bytes);
  put(to, &size);
  put(to, floats_.data(), floats_.size());
  put(to, lengths_.data(), lengths_.size());
  put_ids(to, ids_, format_.id_bytes_);
  for (const std::string_view cell : carried) {
    const auto length = static_cast<Length>(cell.size());
    put(to, &length);
    put(to, cell.data(), cell.size());
  }
  return {record_.data(), bytes};
}

float RecordFormat::label_of(Record record) {
  const std::byte* from = record.data() + sizeof(Length);
  float label = 0;
  if (!is_bad_row(record.data())) take(from, &label);
  return label;
}

void RecordFormat::decode(std::span<const std::byte* const> records, Batch& batch) const {
  const std::size_t count = records.size();
  batch.floats_per_row = numbers_;
  batch.bags_per_row = bags_;
  batch.labels_per_row = labels_;
  batch.labels.reset(count * labels_);
  batch.weights.reset(has_weight_ ? count : 0);
  batch.floats.reset(count * numbers_);
  batch.carried.resize(count * carried_);
  batch.bad_rows.resize(count);
  batch.bag_offsets.assign(1, count * singles_);
  for (std::size_t i = 0; i < count && bags_ > 0; ++i) {
    const std::byte* from = records[i] + sizeof(Length);
    const bool is_bad = is_bad_row(records[i]);
    if (!is_bad) from += sizeof(float) * (targets_ + numbers_);
    for (std::size_t bag = 0; bag < bags_; ++bag) {
      Length length = 0;
      if (!is_bad) take(from, &length);
      batch.bag_offsets.push_back(batch.bag_offsets.back() + length);
    }
  }
  batch.ids.reset(batch.bag_offsets.back());

  // A shuffled batch's records lie all over the window, so their first cache lines are prefetched.
  constexpr std::size_t ahead = 8;
  parallel_for(count, 256, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      const std::byte* const next = records[std::min(i + ahead, count - 1)];
      for (const std::size_t offset : {0, 64, 128}) __builtin_prefetch(next + offset);
      decode_one(records[i], i, batch);
    }
  });
}

void RecordFormat::decode_one(const std::byte* record, std::size_t example, Batch& batch) const {
  const auto labels = batch.labels.span().subspan(example * labels_, labels_);
  const auto numbers = batch.floats.span().subspan(example * numbers_, numbers_);
  const auto singles = batch.ids.span().subspan(example * singles_, singles_);
  const auto carried = std::span(batch.carried).subspan(example * carried_, carried_);
  batch.bad_rows[example] = is_bad_row(record) ? 1 : 0;
  if (batch.is_bad(example)) {
    std::ranges::fill(labels, 0.0F);
    if (has_weight_) batch.weights[example] = 0;
    std::ranges::fill(numbers, 0.0F);
    std::ranges::fill(singles, 0);
    std::ranges::fill(carried, "");
    return;
  }
  const std::byte* from = record + sizeof(Length);
  take(from, labels.data(), labels_);
  if (has_weight_) take(from, &batch.weights[example]);
  take(from, numbers.data(), numbers_);
  from += sizeof(Length) * bags_;
  take_ids(from, singles, id_bytes_);
  const Range in_bags{batch.bag_offsets[example * bags_], batch.bag_offsets[(example + 1) * bags_]};
  take_ids(from, in_bags.of(batch.ids.span()), id_bytes_);
  for (std::string& cell : carried) {
    Length length = 0;
    take(from, &length);
    cell.resize(length);
    take(from, cell.data(), length);
  }
}

}  // namespace rondo::ctr
