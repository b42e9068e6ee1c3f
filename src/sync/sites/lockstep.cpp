// Synchronous training across sites. Each step's gradients are summed inside every site, cross the
// link once, and are summed again, so all sites make the same update. With a lossy codec, a site
// keeps a residual, the part of its gradients that the codec has lost, and adds it to the next
// step's gradients. That is known as error feedback.
#include <numeric>

#include "sync/across_sites.hpp"

namespace rondo::sync {
namespace {

class Lockstep final : public AcrossSites {
 public:
  Lockstep(const SiteParts& parts, const LinkOptions& options) : AcrossSites(parts, options) {
    defers_updates_ = true;
    if (!is_lossy_) return;
    dense_residual_.resize(layout_.dense);
    for (const store::ShardedTable* table : layout_.tables)
      residuals_.push_back(table->companion(site_array("residual/" + table->shape().name)));
  }

  StepTotals finish_step(const StepTotals& mine) override {
    const std::span<float> gradients = network_.gradients();
    wait_for_buckets();
    all_gather(gradients);
    for (std::size_t i = 0; i < dense_residual_.size(); ++i)
      gradients[i] = dense_residual_[i] += gradients[i];
    if (site_.is_root())
      pack_largest({.values = {gradients.begin(), gradients.end()}}, codec(), options_.top_share,
                   outgoing_);
    return exchange(mine.summed_over(site_));
  }

  StepTotals skip_step(const StepTotals& mine) override {
    return exchange(mine.summed_over(site_));
  }

  /// Separate jobs each normalise their own part of a batch, so their running statistics differ.
  void merge(std::size_t steps_taken) override {
    if (!sites_.are_separate_jobs) return;
    gather_weights();
    Figures figures;
    add_statistics(figures);
    take_statistics(combine({"merge", steps_taken}, std::move(figures)).figures);
  }

  void save_site(io::ArraySink& sink) override {
    if (is_lossy_) sink.write(site_array("residual/dense"), dense_residual_);
    for (const auto& residual : residuals_) residual->save(sink);
  }

  void load_site(io::ArraySource& source) override {
    if (is_lossy_)
      source.read(site_array("residual/dense"), std::span(dense_residual_), {layout_.dense});
    for (const auto& residual : residuals_) residual->load(source);
  }

 private:
  /// Collective over all sites. Sends the outgoing message, and applies the sum over the sites.
  StepTotals exchange(const StepTotals& site_totals) {
    post(round_of(RoundKind::kExchange, update_.number, codec()), std::exchange(outgoing_, {}),
         figures_of(site_totals));
    const auto [outcome, counted] = collect(update_.number - 1);
    extend_lineage(outcome);
    const LocalUpdate sums = layout_.decode(outcome.updates, outcome.kind.codec_of_outcome());
    if (is_lossy_ && counted) {
      // The residuals hold all that was due, so subtracting what has counted leaves what has not.
      LocalUpdate sent = layout_.decode(*counted, codec());
      sent.keep_dense_of(sums);
      for (std::size_t i = 0; i < layout_.dense; ++i) dense_residual_[i] -= sent.dense[i];
      for (std::size_t t = 0; t < residuals_.size(); ++t) sent.tables[t].add_to(*residuals_[t], -1);
    }
    std::ranges::copy(sums.dense, network_.gradients().begin());
    for (std::size_t t = 0; t < sums.tables.size(); ++t)
      Synchronizer::apply_rows(*layout_.tables[t], sums.tables[t].view());
    apply_deferred();
    return totals_after(outcome, site_totals);
  }

  /// Adds the site's gradients, with their residuals, to the outgoing message in the order of their
  /// ids. `finish_step` applies them once they are summed over the sites.
  void apply_rows(store::ShardedTable& table, const store::OwnRows& gradients) override {
    const std::size_t index = layout_.index_of(table);
    std::vector<std::size_t> order(gradients.slots.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return gradients.slots[i]; });
    SparseUpdate update{index + 1, table.shape().width};
    for (const std::size_t i : order) {
      const float* row = gradients.values.row(i);
      if (is_lossy_) {
        float* const residual = residuals_[index]->own_weights().row(gradients.slots[i]);
        std::transform(row, row + update.width, residual, residual, std::plus());
        row = residual;
      }
      update.ids.push_back(table.id_in(gradients.slots[i]));
      update.values.insert(update.values.end(), row, row + update.width);
    }
    pack_largest(std::move(update), codec(), options_.top_share, outgoing_);
  }

  bool is_lossy_ = !codec().is_exact;
  Bytes outgoing_;  // This is the rank's part of the site's message for the current step.
  // These are empty unless the codec is lossy.
  std::vector<float> dense_residual_;
  std::vector<std::unique_ptr<store::ShardedTable>> residuals_;
};

}  // namespace

std::unique_ptr<AcrossSites> in_lockstep(const SiteParts& parts, const LinkOptions& options) {
  return std::make_unique<Lockstep>(parts, options);
}

}  // namespace rondo::sync
