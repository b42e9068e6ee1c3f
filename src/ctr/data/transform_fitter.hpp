// Fits a transform to rows that ranks and threads see in any order. The result depends on the rows
// alone.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "ctr/data/row_sampler.hpp"
#include "ctr/data/token_counter.hpp"
#include "table/schema_file.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

class TransformFitter {
 public:
  /// `rows` is the number that all ranks will add.
  TransformFitter(const comm::Communicator& comm, const table::SchemaFile& plan, std::size_t rows,
                  io::File scratch);

  // Threads may call these two concurrently, each with its own number.

  /// Counts a training row. `number` is its number in the log.
  void add(std::size_t thread, std::size_t number, const table::Row& row);
  /// Notes the lengths of a training or validation row's bags, so that padded rows have room for
  /// them.
  void make_room(std::size_t thread, const table::Row& row);

  /// Collective. Moves token counts to disk. Call it often enough to bound memory.
  void spill() { tokens_.spill(); }

  /// Collective. Returns the fitted transform on every rank. It includes each token that
  /// has a row in `older` and has been seen at all, so that a warm start knows that it is in use.
  /// With `sites`, it is collective over all of them, and fits the rows of all.
  table::Transform finish(const table::Transform* older = nullptr,
                          const comm::Sites* sites = nullptr) &&;

 private:
  // Quantiles and means come from a sample of the rows, chosen by row number, so that ranks do not
  // matter. The limits on values are over all columns.
  static constexpr std::size_t kQuantileRows = 1U << 17U;
  static constexpr std::size_t kQuantileValues = 1U << 23U;
  static constexpr std::size_t kVectorRows = 1U << 14U;
  static constexpr std::size_t kVectorValues = 1U << 21U;

  /// Each has its own cache line, since threads write theirs for every row.
  struct alignas(64) Extremes {
    /// An empty cell is NaN, and loses every comparison.
    void add(double x) {
      least = std::min(least, x);
      most = std::max(most, x);
    }

    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
  };

  /// What one thread has seen. Each member has an entry for each column or field of its kind.
  struct Seen {
    std::vector<Extremes> numbers;
    std::vector<Extremes> bag_lengths;
    std::vector<Extremes> labels;
    std::vector<std::vector<double>> label_samples;
    std::vector<std::vector<double>> quantile_samples;
    std::vector<std::vector<float>> vector_samples;  // Whole vectors, one after another.
  };

  // These are collective. The first two combine what all threads and ranks have seen of a column.

  Extremes merged(std::vector<Extremes> Seen::*member, std::size_t column) const;
  template <class T>
  std::vector<T> merged(std::vector<std::vector<T>> Seen::*member, std::size_t column);
  /// Replaces what this site has seen by stand-ins for what all sites have. Only extremes and
  /// sketches of single columns cross the link.
  void add_other_sites(const comm::Sites& sites);
  /// Returns one site's statistics of each column in which the sites are alike. The other columns
  /// get none, since any one site's would raise false warnings of drift.
  static table::StatisticsByColumn common_statistics(const comm::Sites& sites,
                                                     const table::StatisticsByColumn& own);
  /// Sets the edges of one of `quantile_fields_`, and the vocabulary that follows from them.
  void fit_quantiles(std::size_t index, TokenCounter::Vocabularies& vocabularies);
  /// Fits the encodings of the dense features.
  void fit_scales();
  /// Throws if a label has nothing to learn.
  void fit_labels();

  /// Returns the numbers at one place of a sample of vectors, without those that are missing.
  static std::vector<double> values_at(std::span<const float> vectors, std::size_t place,
                                       std::size_t length);

  comm::Communicator comm_;
  const table::SchemaFile& plan_;
  table::Encodings encodings_;
  std::vector<table::Field> fields_;
  std::vector<std::size_t> owners_;  // For each field, the one whose vocabulary it uses.
  // These list fields between the categorical columns' and the bags. The first kind have edges that
  // come from a sample. The tokens of the second kind follow from a row alone, and so are counted.
  std::vector<std::size_t> quantile_fields_;
  std::vector<std::size_t> derived_fields_;
  std::size_t rows_;
  // These are the expected sizes of the samples.
  std::size_t quantile_rows_ = 0;
  std::size_t vector_rows_ = 0;
  std::vector<Seen> seen_;  // One for each thread.
  TokenCounter tokens_;
  RowSampler sampler_;
};

template <class T>
std::vector<T> TransformFitter::merged(std::vector<std::vector<T>> Seen::*member,
                                       std::size_t column) {
  std::vector<T> all;
  for (Seen& seen : seen_) {
    const std::vector<T> own = std::move((seen.*member)[column]);
    all.insert(all.end(), own.begin(), own.end());
  }
  return comm::concatenate(comm_, all);
}

}  // namespace rondo::ctr
