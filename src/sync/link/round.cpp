#include "sync/link/round.hpp"

#include <cmath>

namespace rondo::sync {
namespace {

/// One of the updates of a part, with the weight of its site.
struct Term {
  SparseUpdate update;
  float weight;
};

/// Returns the weighted sum of the terms' rows. With `normalizes`, each row is divided by the
/// weights of the terms that have it.
SparseUpdate add_up(std::span<const Term> terms, bool normalizes) {
  const SparseUpdate& first = terms.front().update;
  SparseUpdate sum{first.part, first.width};
  const bool are_whole = !normalizes && std::ranges::all_of(terms, [&](const Term& term) {
    return term.update.ids.empty() && term.update.rows() == first.rows();
  });
  if (are_whole) {
    sum.values.resize(first.values.size());
    for (const auto& [update, weight] : terms) {
      for (std::size_t i = 0; i < sum.values.size(); ++i)
        sum.values[i] += weight * update.values[i];
    }
    return sum;
  }

  struct Row {
    RowId id;
    float weight;
    const float* values;
  };
  std::vector<Row> rows;
  for (const auto& [update, weight] : terms) {
    for (std::size_t i = 0; i < update.rows(); ++i)
      rows.push_back({update.id(i), weight, &update.values[i * sum.width]});
  }
  std::ranges::stable_sort(rows, {}, &Row::id);
  for (Range same; same.end < rows.size();) {
    float total = 0;
    for (same.begin = same.end; same.end < rows.size() && rows[same.end].id == rows[same.begin].id;
         ++same.end)
      total += rows[same.end].weight;
    sum.ids.push_back(rows[same.begin].id);
    sum.values.resize(sum.values.size() + sum.width);
    const std::span<float> values = std::span(sum.values).last(sum.width);
    for (const Row& row : same.of(std::span(rows))) {
      const float weight = normalizes ? row.weight / total : row.weight;
      for (std::size_t j = 0; j < sum.width; ++j) values[j] += weight * row.values[j];
    }
  }
  return sum;
}

Bytes merge_updates(std::span<const Contribution* const> present, const Outcome& outcome) {
  const RoundKind& kind = outcome.kind;
  const Codec& codec = codec_named(kind.codec);
  std::map<std::size_t, std::vector<Term>> by_part;
  for (const Contribution* one : present) {
    const auto weight = static_cast<float>((kind.averages ? one->share : 1) / outcome.share);
    for_each_update(one->updates, kind.parts, codec, [&](SparseUpdate& update) {
      std::vector<Term>& terms = by_part[update.part];
      terms.push_back({std::move(update), weight});
    });
  }
  Bytes merged;
  for (const auto& [part, terms] : by_part) {
    const bool is_dense = part == SparseUpdate::kDense;
    SparseUpdate sum = add_up(terms, kind.averages && !is_dense);
    if (is_dense && kind.codec_of_outcome().keeps_largest)
      keep_largest(sum, top_count(kind.parts[part].rows, kind.top_share));
    pack(sum, kind.codec_of_outcome(), merged);
  }
  return merged;
}

Figures merge_figures(std::span<const Contribution* const> present) {
  Figures merged;
  std::map<std::string, double> shares;
  double share = 0;
  merged.mean_values = present.front()->figures.mean_values;
  for (const Contribution* one : present) {
    for (const auto& [name, value] : one->figures.sums) merged.sums[name] += value;
    for (const auto& [name, value] : one->figures.maxima) {
      double& largest = merged.maxima.try_emplace(name, value).first->second;
      largest = std::max(largest, value);
    }
    // In this form, the mean of equal values is exactly that value.
    for (const auto& [name, value] : one->figures.means) {
      double& mean = merged.means.try_emplace(name, value).first->second;
      mean += one->share / (shares[name] += one->share) * (value - mean);
    }
    share += one->share;
    const std::vector<double>& values = one->figures.mean_values;
    for (std::size_t i = 0; i < std::min(values.size(), merged.mean_values.size()); ++i)
      merged.mean_values[i] += one->share / share * (values[i] - merged.mean_values[i]);
  }
  return merged;
}

}  // namespace

void require_valid(const Contribution& contribution) {
  const RoundKind& kind = contribution.kind;
  const auto is_fraction = [](double share) { return share >= 1e-12 && share <= 1; };
  wire::require_well_formed(is_fraction(contribution.share) && is_fraction(kind.top_share));
  for_each_update(
      contribution.updates, kind.parts, codec_named(kind.codec), [&](const SparseUpdate& update) {
        if (std::ranges::all_of(update.values, [](float value) { return std::isfinite(value); }))
          return;
        throw bad_input("its weights are not finite after step {}; try a lower --learning-rate",
                        kind.step);
      });
}

Outcome merge_round(std::span<const Contribution* const> contributions) {
  std::vector<const Contribution*> present;
  Outcome outcome;
  double share = 0;
  for (std::uint32_t site = 0; site < contributions.size(); ++site) {
    if (contributions[site] == nullptr) continue;
    present.push_back(contributions[site]);
    outcome.members.push_back(site);
    share += contributions[site]->share;
  }
  outcome.kind = present.front()->kind;
  if (present.size() < contributions.size()) outcome.share = share;
  outcome.figures = merge_figures(present);
  outcome.updates = merge_updates(present, outcome);
  return outcome;
}

Outcome merge_round(const std::vector<Contribution>& contributions) {
  std::vector<const Contribution*> all(contributions.size());
  std::ranges::transform(contributions, all.begin(), [](const Contribution& one) { return &one; });
  return merge_round(all);
}

}  // namespace rondo::sync
