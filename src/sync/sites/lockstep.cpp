// Every step's gradients are summed inside each site, cross the link once, and are summed again.
// All sites then make the same update. What a codec loses is added to the next step's gradients.
#include <numeric>

#include "sync/sites/methods.hpp"

namespace rondo::sync {
namespace {

class Lockstep final : public AcrossSites {
 public:
  Lockstep(const SiteParts& parts, const LinkOptions& options)
      : AcrossSites(parts),
        layout_{parts.network.weights().size(), parts.tables},
        codec_(codec_named(options.codec)),
        top_share_(options.top_share) {
    hold_updates();
    if (codec_.is_exact) return;
    dense_residual_.resize(layout_.dense);
    for (const store::ShardedTable* table : layout_.tables)
      residuals_.push_back(table->companion(site_array("residual/" + table->shape().name)));
  }

  double batch_share() const override { return 1; }
  void start() override {}

  StepTotals finish_step(const StepTotals& mine) override {
    const std::span<float> gradients = network().gradients();
    wait_for_buckets();
    spread(gradients);
    for (std::size_t i = 0; i < dense_residual_.size(); ++i)
      gradients[i] = dense_residual_[i] += gradients[i];
    if (sites().here.world.is_root())
      pack({.values = {gradients.begin(), gradients.end()}}, codec_, top_share_, outgoing_);
    post(std::exchange(outgoing_, {}), mine.summed_over(sites().here.world));

    const Delivery delivery = collect(update().number - 1);
    extend_lineage(delivery.messages);
    if (!codec_.is_exact)
      take_from_residuals(layout_.blend({&delivery.messages[sites().index], 1}, codec_));
    const Blend sums = layout_.blend(delivery.messages, codec_);
    std::ranges::copy(sums.dense, gradients.begin());
    for (std::size_t t = 0; t < sums.tables.size(); ++t)
      Synchronizer::take_rows(*layout_.tables[t], sums.tables[t].view());
    update_held();
    return delivery.totals;
  }

  void save_site(io::ArraySink& sink) override {
    if (!codec_.is_exact) sink.write(site_array("residual/dense"), dense_residual_);
    for (const auto& residual : residuals_) residual->save(sink);
  }

  void load_site(io::ArraySource& source) override {
    if (!codec_.is_exact)
      source.read(site_array("residual/dense"), std::span(dense_residual_), {layout_.dense});
    for (const auto& residual : residuals_) residual->load(source);
  }

 private:
  void take_rows(store::ShardedTable& table, const store::OwnRows& gradients) override {
    const std::size_t index = layout_.index_of(table);
    std::vector<std::size_t> order(gradients.slots.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return gradients.slots[i]; });
    SparseUpdate update{index + 1, table.shape().width};
    for (const std::size_t i : order) {
      const float* row = gradients.values.row(i);
      if (!codec_.is_exact) {
        float* const residual = residuals_[index]->own_weights().row(gradients.slots[i]);
        std::transform(row, row + update.width, residual, residual, std::plus());
        row = residual;
      }
      update.ids.push_back(table.id_in(gradients.slots[i]));
      update.values.insert(update.values.end(), row, row + update.width);
    }
    pack(std::move(update), codec_, top_share_, outgoing_);
  }

  void take_from_residuals(const Blend& sent) {
    for (std::size_t i = 0; i < layout_.dense; ++i) dense_residual_[i] -= sent.dense[i];
    for (std::size_t t = 0; t < residuals_.size(); ++t) sent.tables[t].add_to(*residuals_[t], -1);
  }

  Layout layout_;
  const Codec& codec_;
  double top_share_;
  comm::Message outgoing_;
  // Unless the codec is exact.
  std::vector<float> dense_residual_;
  std::vector<std::unique_ptr<store::ShardedTable>> residuals_;
};

}  // namespace

std::unique_ptr<AcrossSites> in_lockstep(const SiteParts& parts, const LinkOptions& options) {
  return std::make_unique<Lockstep>(parts, options);
}

}  // namespace rondo::sync
