// Local SGD with a delayed exchange. Each site trains by itself, and keeps a copy of the base: the
// weights on which all sites have last agreed. After each interval, it sends the difference between
// its own weights and the base, and trains on. `overlap` steps later, it applies the exchange:
//
//     step = the outer step on the weighted mean of what the sites have sent
//     base += step
//     own weights += step − what the step has counted of this site's message
//
// So whatever the site has learned meanwhile, and whatever the codec or a late arrival has lost,
// stays in the difference and is sent with a later exchange. The optimiser's state stays at each
// site. So do running statistics, such as those of batch normalisation, except that `merge`
// averages them.
#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "kernels/elementwise.hpp"
#include "sync/sites/choice.hpp"
#include "sync/sites/shard.hpp"
#include "sync/sites/site_rows.hpp"

namespace rondo::sync {
namespace {

/// A request to stop reaches the other sites only with an exchange, and a scheduler may not wait
/// that long. After this time, a site saves a checkpoint by itself.
constexpr double kSecondsToAgreeOnAStop = 5;
// Most rows that topk has not sent belong to tokens that were seen once or twice, and have hardly
// moved. Sending them all would cost more than the rest of a pass. So with `--wan auto`, a merge of
// more than this many rows sends only this share of them, with the largest changes.
constexpr std::size_t kRowsOfSmallMerge = 1U << 16U;
constexpr double kShareOfLargeMerge = 0.2;

void write_message(io::ArraySink& sink, const std::string& name, const Bytes& message) {
  sink.begin(site_array(name), {io::ElementType::uint8, {message.size()}});
  sink.append(message);
}

Bytes read_message(io::ArraySource& source, const std::string& name) {
  const std::vector<std::uint8_t> stored = source.read_vector<std::uint8_t>(site_array(name));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(stored));
  return {bytes.begin(), bytes.end()};
}

class LocalSteps final : public AcrossSites {
 public:
  LocalSteps(const SiteParts& parts, const LinkOptions& options) : AcrossSites(parts, options) {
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
    if (options_.is_automatic) tuner_.measure(link_);
  }

  StepTotals finish_step(const StepTotals& mine) override {
    const StepTotals site_totals = Synchronizer::finish_step(mine);
    if (options_.is_automatic) tuner_.end_step();
    return end_step(site_totals);
  }

  StepTotals skip_step(const StepTotals& mine) override {
    return end_step(mine.summed_over(site_));
  }

  void wait_for_exchange() override {
    if (!std::exchange(is_in_flight_, false)) return;
    received_ = collect(step_);
    // The rows of a message that came too late go out again with the next one.
    for (Shard& shard : shards_) {
      if (!received_->counted) shard.touched.insert(shard.posted);
    }
  }

  /// Exchanges the differences that are outstanding, and sets the weights to the base plus their
  /// mean, which is the same at all sites. The weights that this overwrites go into `backup_`.
  void merge(std::size_t steps_taken) override {
    wait_for_exchange();
    // The merged model must include every dense difference, so topk gives way to int8.
    const bool sends_largest = options_.is_automatic || codec().keeps_largest;
    const Codec& complete = sends_largest ? codec_named("int8") : codec();
    Bytes message = dense_difference(complete);
    for (const Shard& shard : shards_) {
      SparseUpdate rows = shard.rows_in(shard.unshared.list(), true);
      if (was_automatic_ && codec().keeps_largest)
        keep_largest(rows, std::max(kRowsOfSmallMerge / site_.size(),
                                    top_count(rows.rows(), kShareOfLargeMerge)));
      pack(rows, complete, message);
    }
    Figures figures;
    add_statistics(figures);
    post(round_of("merge", steps_taken, complete), std::move(message), std::move(figures));
    const Outcome outcome = collect(steps_taken).outcome;
    const LocalUpdate mean = layout_.decode(outcome.updates, outcome.kind.codec_of_outcome());

    const std::span<float> weights = network_.weights();
    pack({.values = {weights.begin(), weights.end()}}, exact(), backup_.emplace());
    dense_backup_bytes_ = backup_->size();
    std::ranges::transform(base_, mean.dense, weights.begin(), std::plus());
    take_statistics(outcome.figures);
    for (std::size_t t = 0; t < shards_.size(); ++t) {
      Shard& shard = shards_[t];
      const std::vector<std::uint32_t> slots = shard.slots_off_base(mean.tables[t].slots);
      shard.backed_up.clear();
      back_up(shard, slots);
      for (const std::uint32_t slot : slots)
        shard.set_row(slot, shard.base->own_weights().row(slot));
      mean.tables[t].add_to(shard.table, 1);
    }
  }

  void fit_site_rows(std::size_t steps_taken, float learning_rate,
                     const Rehearsal& rehearse) override {
    // Batch normalisation hides a site's offset from training, and a rehearsal would change its
    // statistics.
    if (shards_.size() != 1 ||
        std::ranges::any_of(network_.parameters(), &nn::Parameter::is_statistic))
      return;
    Shard& shard = shards_.front();
    const auto gradients_of = [&](std::size_t batch) {
      return shard.table.sum_gradients(rehearse(batch).gradients, [] {});
    };
    SiteRows rows(shard.table, shard.part);
    for (std::size_t batch = 0; batch < SiteRows::kCountedBatches; ++batch)
      rows.count(gradients_of(batch));

    const RoundKind vote{.purpose = "vote on rows",
                         .step = steps_taken,
                         .parts = {{}, {shard.table.shape().rows, 1}}};
    const Outcome votes = exchange(vote, rows.votes());
    // Sums are scaled up for absent sites, and must be told from those of one site fewer.
    const auto of_all_sites =
        static_cast<float>((static_cast<double>(votes.members.size()) - 0.5) / votes.share);
    std::vector<std::uint32_t> chosen;
    for_each_update(votes.updates, vote.parts, exact(),
                    [&](const SparseUpdate& sum) { chosen = rows.choose(sum, of_all_sites); });
    const std::size_t batches = comm::max(site_, !chosen.empty()) ? SiteRows::kTrainedBatches : 0;
    for (std::size_t batch = 0; batch < batches; ++batch)
      rows.train(gradients_of(batch), batch, learning_rate);

    const Outcome changes =
        exchange(round_of("fit of the sites' rows", steps_taken, exact()), rows.take_changes());
    const LocalUpdate mean = layout_.decode(changes.updates, exact());
    back_up(shard, mean.tables.front().slots);
    mean.tables.front().add_to(shard.table, 1);
  }

  void unmerge() override {
    const LocalUpdate own = layout_.decode(backup_.value(), exact());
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
    if (received_) {
      write_message(sink, "in_flight/outcome", received_->outcome.updates);
      write_message(sink, "in_flight/counted", received_->counted.value_or(Bytes()));
    }
    if (!backup_) return;
    // Every rank has backed up the same dense weights, so only the first rank's are stored.
    const auto skipped = static_cast<std::ptrdiff_t>(site_.is_root() ? 0 : dense_backup_bytes_);
    const Bytes mine(backup_->begin() + skipped, backup_->end());
    write_message(sink, "own", comm::concatenate(site_, mine));
  }

  void load_site(io::ArraySource& source) override {
    source.visit_section("training", [&](const io::Json& training) {
      step_ = training.at("step");
      due_step_ = training.at("site").at("lands_at");
      if (options_.is_automatic && training.at("site").contains("chosen"))
        restore_choice(training.at("site").at("chosen"));
    });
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
    if (due_step_ > 0) received_ = load_exchange(source);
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
    tuner_.count_row_values(gradients.slots.size() * gradients.values.columns);
  }

  /// Adds the weights of these slots to `backup_`, unless it has them.
  void back_up(Shard& shard, std::vector<std::uint32_t> slots) {
    std::erase_if(slots, [&](std::uint32_t slot) { return shard.backed_up.contains(slot); });
    std::ranges::sort(slots);
    shard.backed_up.insert(slots);
    pack(shard.rows_in(slots, false), exact(), backup_.value());
  }

  /// Collective over all sites. Makes a whole round, to which each rank adds one update in fp32.
  Outcome exchange(const RoundKind& kind, const SparseUpdate& update) {
    Bytes message;
    pack(update, exact(), message);
    post(kind, std::move(message), {});
    return collect(kind.step).outcome;
  }

  /// Reads the exchange that was in flight.
  Delivery load_exchange(io::ArraySource& source) const {
    const RoundKind kind = round_of(RoundKind::kExchange, step_, codec());
    if (source.arrays().contains(site_array("in_flight/outcome")))
      return {{.kind = kind, .updates = read_message(source, "in_flight/outcome")},
              read_message(source, "in_flight/counted")};
    // Version 1 of a site's state has each site's message, and not their mean.
    std::vector<Contribution> all;
    for (std::size_t site = 0; site < sites_.count(); ++site) {
      all.push_back(
          {kind, shares_[site], {}, read_message(source, fmt::format("in_flight/{}", site))});
    }
    Outcome outcome = merge_round(all);
    return {std::move(outcome), std::move(all[sites_.index].updates)};
  }

  /// Collective over all sites. Returns this site's own loss. Within a job, the other totals must
  /// be the same at all sites, so they are zero except in a step that applies an exchange.
  StepTotals end_step(const StepTotals& site_totals) {
    step_ = update_.number;
    StepTotals agreed = sites_.are_separate_jobs ? site_totals : StepTotals();
    if (!sites_.are_separate_jobs) check_for_silence(site_totals);
    if (options_.is_automatic && step_ % LinkTuner::kTimedSteps == 0)
      LinkTuner::choose(combine({"tuning", step_}, tuner_.figures(site_, link_)).figures,
                        layout_.dense, options_);
    if (!options_.is_automatic && step_ == due_step_) agreed = apply_exchange(site_totals);
    if (!options_.is_automatic && step_ % options_.interval == 0) {
      post_differences(site_totals);
      if (options_.overlap == 0) agreed = apply_exchange(site_totals);
    }
    link_.poll();
    return {site_totals.loss, agreed.stops, agreed.seconds};
  }

  /// Collective over the site.
  void check_for_silence(const StepTotals& site_totals) {
    if (site_totals.stops > 0 && !since_stop_request_) since_stop_request_.emplace();
    const bool is_overdue =
        since_stop_request_ && since_stop_request_->seconds() > kSecondsToAgreeOnAStop;
    if (comm::max(site_, is_overdue || is_silent())) on_silence_(step_);
  }

  /// Collective over the site. Returns the dense weights in fp32. In bf16, a rank keeps only its
  /// own segments of those up to date, so they are all-gathered first.
  std::span<float> current_weights() {
    if (network_.precision() == Precision::bf16) all_gather(network_.weights());
    return network_.weights();
  }

  /// Collective over the site. Returns the dense weights' difference from the base on the first
  /// rank, and an empty message on the others.
  Bytes dense_difference(const Codec& codec) {
    const std::span<float> weights = current_weights();
    Bytes message;
    if (!site_.is_root()) return message;
    std::vector<float> dense(layout_.dense);
    std::ranges::transform(weights, base_, dense.begin(), std::minus());
    for (const nn::Parameter* parameter : network_.parameters()) {
      if (parameter->is_statistic) std::ranges::fill(parameter->slice.of(std::span(dense)), 0.0F);
    }
    pack_largest({.values = std::move(dense)}, codec, options_.top_share, message);
    return message;
  }

  /// Collective over the site. Starts an exchange of the dense weights and of the touched rows.
  void post_differences(const StepTotals& site_totals) {
    Bytes message = dense_difference(codec());
    for (Shard& shard : shards_) {
      shard.posted = shard.touched.list();
      shard.touched.clear();
      pack_largest(shard.rows_in(shard.posted, true), codec(), options_.top_share, message);
    }
    post(round_of(RoundKind::kExchange, step_, codec()), std::move(message),
         figures_of(site_totals));
    is_in_flight_ = true;
    due_step_ = step_ + options_.overlap;
  }

  /// Collective over the site. Waits for the exchange, applies it by the formulas at the top of
  /// this file, and returns the totals that it has carried. Rows get the mean, without an outer
  /// step.
  StepTotals apply_exchange(const StepTotals& site_totals) {
    wait_for_exchange();
    const auto [outcome, counted] = std::exchange(received_, std::nullopt).value();
    extend_lineage(outcome);
    const LocalUpdate mean = layout_.decode(outcome.updates, outcome.kind.codec_of_outcome());
    LocalUpdate sent = layout_.decode(counted.value_or(Bytes()), codec());
    sent.keep_dense_of(mean);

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
    return totals_after(outcome, site_totals);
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

  // These have a value for each dense weight. The momentum is that of the outer step.
  std::vector<float> base_ = std::vector<float>(layout_.dense);
  std::vector<float> momentum_ = std::vector<float>(layout_.dense);
  std::vector<Shard> shards_;

  std::size_t step_ = 0;              // This many steps are finished.
  std::size_t due_step_ = 0;          // The latest exchange is applied at the end of this step.
  bool is_in_flight_ = false;         // That exchange has been sent, but not received.
  std::optional<Delivery> received_;  // It has been received, but not applied.
  std::optional<Stopwatch> since_stop_request_;
  // Between `merge` and `unmerge`, this holds the rank's own weights, with the dense ones first.
  std::optional<Bytes> backup_;
  std::size_t dense_backup_bytes_ = 0;
  LinkTuner tuner_;
  bool was_automatic_ = options_.is_automatic;  // It stays set once the choice has been made.
};

}  // namespace

std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options) {
  return std::make_unique<LocalSteps>(parts, options);
}

}  // namespace rondo::sync
