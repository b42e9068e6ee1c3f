// The GPU's kernels for kernels/rows.hpp. The gradient of a look-up sorts the index, and then sums
// each run of equal rows.
#include <limits>

#include "kernels/cuda/sort.cuh"

namespace rondo::cuda {
namespace {

/// Queues `finish(row, j, sum)` for each element of a [rows × width] matrix. The sum is that of
/// `term(place, j)` over the places whose key is `row`. A key of `rows` belongs to no row.
///
/// A common id may occur in every example, which is too much for one thread. So chunks of sorted
/// entries that all have one key are summed first.
template <class Term, class Finish>
void sum_by_key(std::span<const std::uint32_t> keys, std::size_t rows, std::size_t width,
                const Term term, const Finish finish) {
  constexpr std::size_t chunk_size = 32;
  Scratch scratch;
  const Sorted sorted = sort_with_places(scratch, keys, rows);
  const std::span<std::size_t> starts = scratch.take<std::size_t>(rows + 1);
  launch(rows + 1,
         [=] RONDO_DEVICE(std::size_t row) { starts[row] = count_below(sorted.keys, row); });

  const MatrixView<float> chunks = scratch.take<float>(keys.size() / chunk_size, width);
  for_each_element(chunks.rows, width, [=] RONDO_DEVICE(std::size_t chunk, std::size_t j) {
    const Range entries{chunk * chunk_size, (chunk + 1) * chunk_size};
    const std::uint32_t key = sorted.keys[entries.begin];
    if (key == rows || key != sorted.keys[entries.end - 1]) return;
    float sum = 0;
    for (std::size_t entry = entries.begin; entry < entries.end; ++entry)
      sum += term(sorted.places[entry], j);
    chunks(chunk, j) = sum;
  });
  for_each_element(rows, width, [=] RONDO_DEVICE(std::size_t row, std::size_t j) {
    const std::size_t end = starts[row + 1];
    std::size_t entry = starts[row];
    float sum = 0;
    for (; entry < end && entry % chunk_size != 0; ++entry) sum += term(sorted.places[entry], j);
    for (; entry + chunk_size <= end; entry += chunk_size) sum += chunks(entry / chunk_size, j);
    for (; entry < end; ++entry) sum += term(sorted.places[entry], j);
    finish(row, j, sum);
  });
}

/// Copies rows in units of `Word`, which must divide their size and their addresses.
///
/// A read from pinned memory crosses the bus in aligned lines of 128 bytes. So, as in
/// PyTorch-Direct (Min et al., 2021), each warp takes one such line, or with two-byte words one
/// half of it. Threads whose word lies outside the row stay idle.
template <class Word>
void copy_words(const IndexedRows& rows, MatrixView<Word> target) {
  constexpr std::size_t warp = 32;
  const std::size_t threads_per_row = round_up(target.columns + warp - 1, warp);
  for_each_element(
      target.rows, threads_per_row, [=] RONDO_DEVICE(std::size_t i, std::size_t thread) {
        const Word* const row = rows.row<Word>(i);
        const std::size_t skipped = reinterpret_cast<std::uintptr_t>(row) / sizeof(Word) % warp;
        if (thread >= skipped && thread - skipped < target.columns)
          target(i, thread - skipped) = row[thread - skipped];
      });
}

}  // namespace

void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target) {
  const std::size_t width = table.columns;
  const std::size_t per_row = target.columns / width;
  for_each_element(target.rows, target.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(target, i, j, table(index[i * per_row + j / width], j % width));
  });
}

void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums) {
  const std::size_t width = sums.columns;
  const auto per_row = static_cast<std::uint32_t>(source.columns / width);
  sum_by_key(
      index, sums.rows, width,
      [=] RONDO_DEVICE(std::uint32_t place, std::size_t j) {
        return load(source, place / per_row, place % per_row * width + j);
      },
      [=] RONDO_DEVICE(std::size_t row, std::size_t j, float sum) { sums(row, j) = sum; });
}

void pool_rows(MatrixView<const float> table, const Bags& bags, const Tensor& target) {
  const std::size_t width = table.columns;
  for_each_element(target.rows, target.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const Range bag = bags.of(i, j / width);
    const float weight = Bags::weight_in(bag);
    float sum = 0;
    for (std::size_t place = bag.begin; place < bag.end; ++place)
      sum += weight * table(bags.index[place], j % width);
    store(target, i, j, sum);
  });
}

void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums) {
  if (source.rows == 0 || bags.fields == 0) return;
  // The index begins with the ids of the single fields, which get the key of no row.
  Scratch scratch;
  const auto keys = scratch.take<std::uint32_t>(bags.index.size());
  const auto owners = scratch.take<std::size_t>(bags.index.size());
  launch(keys.size(), [=] RONDO_DEVICE(std::size_t place) {
    const std::size_t begun = count_below(bags.offsets, place + 1);
    keys[place] = begun > 0 ? bags.index[place] : static_cast<std::uint32_t>(sums.rows);
    owners[place] = begun - 1;
  });
  const std::size_t width = sums.columns;
  sum_by_key(
      keys, sums.rows, width,
      [=] RONDO_DEVICE(std::uint32_t place, std::size_t j) {
        const std::size_t example = owners[place] / bags.fields;
        const std::size_t field = owners[place] % bags.fields;
        return Bags::weight_in(bags.of(example, field)) * load(source, example, field * width + j);
      },
      [=] RONDO_DEVICE(std::size_t row, std::size_t j, float sum) { sums(row, j) += sum; });
}

void copy_rows(const IndexedRows& rows, const Tensor& target) {
  if (target.precision == Precision::fp32) return copy_words(rows, target.as<std::uint32_t>());
  const auto addresses = reinterpret_cast<std::uintptr_t>(rows.table.data) |
                         reinterpret_cast<std::uintptr_t>(rows.overflow) |
                         reinterpret_cast<std::uintptr_t>(target.data);
  if ((target.columns | target.stride | rows.table.stride | addresses / 2) % 2 != 0)
    return copy_words(rows, target.as<std::uint16_t>());
  // Pairs of bf16 values travel as one word.
  IndexedRows pairs = rows;
  pairs.table.stride /= 2;
  copy_words<std::uint32_t>(pairs, {static_cast<std::uint32_t*>(target.data), target.rows,
                                    target.columns / 2, target.stride / 2});
}

void renumber(std::span<const std::uint32_t> numbers, std::span<std::uint32_t> index) {
  launch(index.size(), [=] RONDO_DEVICE(std::size_t i) { index[i] = numbers[index[i]]; });
}

std::size_t find_distinct(std::span<const RowId> ids, std::span<std::uint32_t> places,
                          std::span<RowId> distinct) {
  if (ids.empty()) return 0;
  Scratch scratch;
  const Sorted sorted = sort_with_places(scratch, ids, std::numeric_limits<RowId>::max());
  // An entry's number is that of the changes of id up to it.
  const auto numbers = scratch.take<std::uint32_t>(ids.size());
  launch(ids.size(), [=] RONDO_DEVICE(std::size_t entry) {
    numbers[entry] = entry > 0 && sorted.keys[entry] != sorted.keys[entry - 1] ? 1 : 0;
  });
  inclusive_sum(numbers);
  launch(ids.size(), [=] RONDO_DEVICE(std::size_t entry) {
    places[sorted.places[entry]] = numbers[entry];
    if (entry == 0 || numbers[entry] != numbers[entry - 1])
      distinct[numbers[entry]] = sorted.keys[entry];
  });
  return std::size_t{fetch(numbers.data() + numbers.size() - 1)} + 1;
}

}  // namespace rondo::cuda
