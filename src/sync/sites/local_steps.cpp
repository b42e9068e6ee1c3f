// Local SGD with a delayed exchange. Each site trains by itself, and keeps a copy of the base: the
// weights on which all sites have last agreed. After each interval, it sends the difference between
// its own weights and the base, and trains on. `overlap` steps later, it applies the exchange:
//
//     step = the outer step on the weighted mean of what the sites have sent
//     base += step
//     own weights += step − what this site has sent
//
// So whatever the site has learned meanwhile, and whatever the codec has lost, stays in the
// difference and is sent with a later exchange. The optimiser's state stays at each site. So do
// running statistics, such as those of batch normalisation, except that `merge` averages them.
#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "core/ranked_set.hpp"
#include "kernels/elementwise.hpp"
#include "sync/sites/choice.hpp"

namespace rondo::sync {
namespace {

/// A request to stop reaches the other sites only with an exchange, and a scheduler may not wait
/// that long. After this time, a site saves a checkpoint by itself.
constexpr double kSecondsToAgreeOnAStop = 5;

/// Holds a rank's shard of a table, its base, and the slots in which the two may differ.
struct Shard {
  std::size_t part;  ///< This numbers the table in a `SparseUpdate`.
  store::ShardedTable& table;
  std::unique_ptr<store::ShardedTable> base =
      table.companion(site_array("base/" + table.shape().name));
  /// These slots have been updated since the last exchange was sent.
  RankedSet touched{table.own_weights().rows};
  /// These slots have updates that no applied exchange has carried yet.
  RankedSet unshared{table.own_weights().rows};

  /// Returns the weights in these ascending slots, or their differences from the base.
  SparseUpdate rows_in(std::span<const std::uint32_t> slots, bool subtracts_base) const {
    const MatrixView<float> own = table.own_weights();
    const MatrixView<float> agreed = base->own_weights();
    SparseUpdate update{part, own.columns, std::vector<RowId>(slots.size()),
                        std::vector<float>(slots.size() * own.columns)};
    for (std::size_t i = 0; i < slots.size(); ++i) {
      update.ids[i] = table.id_in(slots[i]);
      for (std::size_t j = 0; j < own.columns; ++j)
        update.values[i * own.columns + j] =
            own(slots[i], j) - (subtracts_base ? agreed(slots[i], j) : 0);
    }
    return update;
  }

  void set_row(std::uint32_t slot, const float* values) const {
    std::copy_n(values, table.shape().width, table.own_weights().row(slot));
  }

  /// Returns the two sets, each with the name of its array in a checkpoint.
  std::array<std::pair<std::string, RankedSet&>, 2> named_sets() {
    return {{{site_array("touched/" + table.shape().name), touched},
             {site_array("unshared/" + table.shape().name), unshared}}};
  }
};

void write_message(io::ArraySink& sink, const std::string& name, const comm::Message& message) {
  sink.begin(site_array(name), {io::ElementType::uint8, {message.size()}});
  sink.append(message);
}

comm::Message read_message(io::ArraySource& source, const std::string& name) {
  const std::vector<std::uint8_t> stored = source.read_vector<std::uint8_t>(site_array(name));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(stored));
  return {bytes.begin(), bytes.end()};
}

class LocalSteps final : public AcrossSites {
 public:
  LocalSteps(const SiteParts& parts, const LinkOptions& options)
      : AcrossSites(parts, options), shares_(parts.shares) {
    for (store::ShardedTable* table : layout_.tables)
      shards_.push_back({shards_.size() + 1, *table});
  }

  double batch_share() const override { return shares_[sites_.index]; }

  void start() override {
    wait_for_exchange();
    received_.reset();
    due_step_ = 0;
    std::ranges::copy(network_.weights(), base_.begin());
    std::ranges::fill(momentum_, 0.0F);
    for (Shard& shard : shards_) {
      kernels::convert(Tensor::of(shard.table.own_weights()),
                       Tensor::of(shard.base->own_weights()));
      shard.touched.clear();
      shard.unshared.clear();
    }
    if (options_.is_automatic) tuner_.emplace(sites_, link_, layout_.dense);
  }

  /// Returns this site's own loss. The other totals must be the same at all sites, so they are zero
  /// except in a step that applies an exchange.
  StepTotals finish_step(const StepTotals& mine) override {
    const StepTotals site_totals = Synchronizer::finish_step(mine);
    step_ = update_.number;
    if (site_totals.stops > 0 && !since_stop_request_) since_stop_request_.emplace();
    const bool is_overdue =
        since_stop_request_ && since_stop_request_->seconds() > kSecondsToAgreeOnAStop;
    if (comm::max(site_, is_overdue || comm::is_silent())) on_silence_(step_);
    StepTotals agreed;
    if (tuner_ && tuner_->end_step(options_)) tuner_.reset();
    if (!options_.is_automatic && step_ == due_step_) agreed = apply_exchange();
    if (!options_.is_automatic && step_ % options_.interval == 0) {
      post(differences(&Shard::touched, codec()), site_totals);
      for (Shard& shard : shards_) shard.touched.clear();
      is_in_flight_ = true;
      due_step_ = step_ + options_.overlap;
      if (options_.overlap == 0) agreed = apply_exchange();
    }
    link_.poll();
    return {site_totals.loss, agreed.stops, agreed.seconds};
  }

  void wait_for_exchange() override {
    if (std::exchange(is_in_flight_, false)) received_ = collect(step_);
  }

  /// Exchanges all differences that are outstanding, and sets the weights to the base plus their
  /// mean. The weights that this overwrites go into `backup_`.
  void merge() override {
    wait_for_exchange();
    // The merged model must include every difference, so topk gives way to int8.
    const Codec& complete =
        options_.is_automatic || codec().keeps_largest ? codec_named("int8") : codec();
    post(differences(&Shard::unshared, complete), {});
    const CombinedUpdate mean = layout_.combine(collect(step_).messages, complete, shares_);

    const std::span<float> weights = network_.weights();
    pack({.values = {weights.begin(), weights.end()}}, exact(), 1, backup_.emplace());
    dense_backup_bytes_ = backup_->size();
    for (const nn::Parameter* parameter : network_.parameters()) {
      if (parameter->is_statistic) {
        average_over_sites(parameter->master);
        continue;
      }
      for (std::size_t i = parameter->slice.begin; i < parameter->slice.end; ++i)
        weights[i] = base_[i] + mean.dense[i];
    }
    network_.round_weights();
    for (std::size_t t = 0; t < shards_.size(); ++t) {
      const Shard& shard = shards_[t];
      std::vector<std::uint32_t> slots = mean.tables[t].slots;
      std::ranges::sort(slots);
      pack(shard.rows_in(slots, false), exact(), 1, *backup_);
      for (const std::uint32_t slot : slots)
        shard.set_row(slot, shard.base->own_weights().row(slot));
      mean.tables[t].add_to(shard.table, 1);
    }
  }

  void unmerge() override {
    const CombinedUpdate own = layout_.combine({&backup_.value(), 1}, exact());
    backup_.reset();
    std::ranges::copy(own.dense, network_.weights().begin());
    network_.round_weights();
    for (std::size_t t = 0; t < shards_.size(); ++t) {
      const auto [slots, values] = own.tables[t].view();
      for (std::size_t i = 0; i < slots.size(); ++i) shards_[t].set_row(slots[i], values.row(i));
    }
  }

  void save_site(io::ArraySink& sink) override {
    io::Json& state =
        sink.metadata()["training"]["site"] = {{"lands_at", received_ ? due_step_ : 0}};
    if (!options_.is_automatic)
      state["chosen"] = {options_.interval, options_.overlap, options_.codec, options_.top_share};
    sink.write(site_array("base/dense"), base_);
    sink.write(site_array("momentum"), momentum_);
    // Slots depend on the number of ranks, so a checkpoint stores row ids.
    for (Shard& shard : shards_) {
      shard.base->save(sink);
      for (const auto& [name, set] : shard.named_sets()) {
        std::vector<RowId> ids = set.list();
        for (RowId& id : ids) id = shard.table.id_in(id);
        sink.write(name, comm::concatenate(site_, ids));
      }
    }
    for (std::size_t i = 0; received_ && i < sites_.count(); ++i)
      write_message(sink, fmt::format("in_flight/{}", i), received_->messages[i]);
    if (!backup_) return;
    // Every rank has backed up the same dense weights, so only the first rank's are stored.
    const auto skipped = static_cast<std::ptrdiff_t>(site_.is_root() ? 0 : dense_backup_bytes_);
    const comm::Message mine(backup_->begin() + skipped, backup_->end());
    write_message(sink, "own", comm::concatenate(site_, mine));
  }

  void load_site(io::ArraySource& source) override {
    source.visit_section("training", [&](const io::Json& training) {
      step_ = training.at("step");
      due_step_ = training.at("site").at("lands_at");
      if (options_.is_automatic && training.at("site").contains("chosen"))
        restore_choice(training.at("site").at("chosen"));
    });
    if (options_.is_automatic) tuner_.emplace(sites_, link_, layout_.dense);
    source.read(site_array("base/dense"), std::span(base_), {layout_.dense});
    source.read(site_array("momentum"), std::span(momentum_), {layout_.dense});
    for (Shard& shard : shards_) {
      shard.base->load(source);
      for (const auto& [name, set] : shard.named_sets()) {
        for (const RowId id : source.read_vector<RowId>(name)) {
          if (id < shard.table.shape().rows && shard.table.owns(id))
            set.insert(shard.table.slot_of(id));
        }
      }
    }
    if (due_step_ > 0) received_.emplace();
    for (std::size_t i = 0; received_ && i < sites_.count(); ++i)
      received_->messages.push_back(read_message(source, fmt::format("in_flight/{}", i)));
    // A checkpoint of the merged model also has the site's own weights, from which it trains on.
    if (!source.arrays().contains(site_array("own"))) return;
    backup_ = read_message(source, "own");
    unmerge();
  }

 private:
  static const Codec& exact() { return codec_named("fp32"); }

  void apply_rows(store::ShardedTable& table, const store::OwnRows& gradients) override {
    Synchronizer::apply_rows(table, gradients);
    Shard& shard = shards_[layout_.index_of(table)];
    shard.touched.insert(gradients.slots);
    shard.unshared.insert(gradients.slots);
    if (tuner_) tuner_->count_row_values(gradients.slots.size() * gradients.values.columns);
  }

  /// Collective over the job. Replaces the values with their weighted mean over the sites.
  void average_over_sites(std::span<float> values) const {
    std::vector<double> sums(values.begin(), values.end());
    for (double& value : sums) value *= site_.is_root() ? batch_share() : 0;
    sites_.job.world.sum(sums);
    std::ranges::copy(sums, values.begin());
  }

  /// Collective over the site. Returns the dense weights in fp32. In bf16, a rank keeps only its
  /// own segments of those up to date, so they are all-gathered first.
  std::span<float> current_weights() {
    if (network_.precision() == Precision::bf16) all_gather(network_.weights());
    return network_.weights();
  }

  /// Collective over the site. Returns this rank's part of the site's message: the differences from
  /// the base of its rows in the set `slots`, and on the first rank those of the dense weights.
  comm::Message differences(RankedSet Shard::*slots, const Codec& codec) {
    const std::span<float> weights = current_weights();
    comm::Message message;
    if (site_.is_root()) {
      std::vector<float> dense(layout_.dense);
      std::ranges::transform(weights, base_, dense.begin(), std::minus());
      for (const nn::Parameter* parameter : network_.parameters()) {
        if (parameter->is_statistic) std::ranges::fill(parameter->slice.of(std::span(dense)), 0.0F);
      }
      pack({.values = std::move(dense)}, codec, options_.top_share, message);
    }
    for (const Shard& shard : shards_)
      pack(shard.rows_in((shard.*slots).list(), true), codec, options_.top_share, message);
    return message;
  }

  /// Collective over the site. Waits for the exchange, applies it by the formulas at the top of
  /// this file, and returns the totals that it has carried. Rows get the mean, without an outer
  /// step.
  StepTotals apply_exchange() {
    wait_for_exchange();
    const Exchange exchange = std::exchange(received_, std::nullopt).value();
    extend_lineage(exchange);
    const CombinedUpdate mean = layout_.combine(exchange.messages, codec(), shares_);
    const CombinedUpdate sent = layout_.combine({&exchange.messages[sites_.index], 1}, codec());

    const std::span<float> weights = current_weights();
    const auto rate = static_cast<float>(options_.is_nesterov ? options_.outer_rate : 1);
    const auto beta = static_cast<float>(options_.is_nesterov ? options_.outer_momentum : 0);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      momentum_[i] = beta * momentum_[i] + mean.dense[i];
      const float step = rate * (mean.dense[i] + beta * momentum_[i]);
      base_[i] += step;
      weights[i] += step - sent.dense[i];
    }
    network_.round_weights();

    for (std::size_t t = 0; t < shards_.size(); ++t) {
      Shard& shard = shards_[t];
      mean.tables[t].add_to(*shard.base, 1);
      mean.tables[t].add_to(shard.table, 1);
      sent.tables[t].add_to(shard.table, -1);
      for (const std::uint32_t slot : sent.tables[t].slots) {
        if (!shard.touched.contains(slot)) shard.unshared.erase(slot);
      }
    }
    return exchange.totals;
  }

  /// Adopts what `--wan auto` had chosen before the checkpoint was saved.
  void restore_choice(const io::Json& chosen) {
    std::tie(options_.interval, options_.overlap, options_.codec, options_.top_share) =
        chosen.get<std::tuple<std::size_t, std::size_t, std::string, double>>();
    if (options_.overlap > options_.interval || options_.interval == 0 || !(options_.top_share > 0))
      throw bad_input("the checkpoint's choice for --wan auto is impossible");
    options_.is_automatic = false;
    log::info("keeping {}", options_.describe());
  }

  std::vector<double> shares_;  // Each site has this fraction of the examples.
  // These have a value for each dense weight. The momentum is that of the outer step.
  std::vector<float> base_ = std::vector<float>(layout_.dense);
  std::vector<float> momentum_ = std::vector<float>(layout_.dense);
  std::vector<Shard> shards_;

  std::size_t step_ = 0;              // This many steps are finished.
  std::size_t due_step_ = 0;          // The latest exchange is applied at the end of this step.
  bool is_in_flight_ = false;         // That exchange has been sent, but not received.
  std::optional<Exchange> received_;  // It has been received, but not applied.
  std::optional<Stopwatch> since_stop_request_;
  // Between `merge` and `unmerge`, this holds the rank's own weights, with the dense ones first.
  std::optional<comm::Message> backup_;
  std::size_t dense_backup_bytes_ = 0;
  std::optional<LinkTuner> tuner_;  // It exists until `--wan auto` has chosen.
};

}  // namespace

std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options) {
  return std::make_unique<LocalSteps>(parts, options);
}

}  // namespace rondo::sync
