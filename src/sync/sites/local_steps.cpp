// Each site trains by itself, and knows the base: the weights that all sites have agreed on. After
// an interval it sends how its own differ from those, and trains on. When the exchange lands,
//
//     step = the outer step on the sites' weighted mean of what they sent
//     base += step
//     own weights += step − what this site sent
//
// So what the site has learned meanwhile, and what the codec lost, stay in the difference, and go
// with a later exchange. Each site keeps its optimiser's state to itself, and its running
// statistics, whose exact mean goes into the merged model.
#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "core/ranked_set.hpp"
#include "core/timer.hpp"
#include "kernels/elementwise.hpp"
#include "sync/sites/choice.hpp"
#include "sync/sites/methods.hpp"

namespace rondo::sync {
namespace {

/// A request to stop travels with an exchange, and a scheduler may not wait that long.
constexpr double kSecondsToAgreeOnAStop = 5;

/// A rank's share of a table, by slot.
struct Tracked {
  store::ShardedTable& table;
  std::unique_ptr<store::ShardedTable> base =
      table.companion(site_array("base/" + table.shape().name));
  RankedSet touched{table.own_weights().rows};  ///< Since the last exchange was sent.
  RankedSet unshared{
      table.own_weights().rows};  ///< Touched, and in no exchange that has landed since.

  /// The weights, less those of `less` if there is one.
  SparseUpdate update_of(std::size_t index, std::span<const std::uint32_t> slots,
                         const store::ShardedTable* less) const {
    const MatrixView<float> own = table.own_weights();
    const MatrixView<float> other = less != nullptr ? less->own_weights() : own;
    SparseUpdate update{index + 1, own.columns, std::vector<RowId>(slots.size()),
                        std::vector<float>(slots.size() * own.columns)};
    for (std::size_t i = 0; i < slots.size(); ++i) {
      update.ids[i] = table.id_in(slots[i]);
      for (std::size_t j = 0; j < own.columns; ++j)
        update.values[i * own.columns + j] =
            own(slots[i], j) - (less != nullptr ? other(slots[i], j) : 0);
    }
    return update;
  }

  void copy_rows(std::span<const std::uint32_t> slots, const auto& row_of) const {
    const MatrixView<float> own = table.own_weights();
    for (std::size_t i = 0; i < slots.size(); ++i)
      std::copy_n(row_of(i), own.columns, own.row(slots[i]));
  }

  template <class Visit>
  void for_each_set(const Visit& visit) {
    visit(site_array("touched/" + table.shape().name), touched);
    visit(site_array("unshared/" + table.shape().name), unshared);
  }
};

class LocalSteps final : public AcrossSites {
 public:
  LocalSteps(const SiteParts& parts, LinkOptions options)
      : AcrossSites(parts),
        layout_{parts.network.weights().size(), parts.tables},
        shares_(parts.shares),
        options_(std::move(options)),
        base_(layout_.dense),
        momentum_(layout_.dense) {
    for (store::ShardedTable* table : layout_.tables) tables_.push_back({*table});
  }

  double batch_share() const override { return shares_[sites().index]; }

  void start() override {
    std::ranges::copy(network().weights(), base_.begin());
    for (Tracked& tracked : tables_)
      kernels::convert(Tensor::of(tracked.table.own_weights()),
                       Tensor::of(tracked.base->own_weights()));
    if (options_.is_automatic) chooser_.emplace(sites(), link(), layout_.dense);
  }

  /// The loss is the site's. The rest is that of all sites, when an exchange lands.
  StepTotals finish_step(const StepTotals& mine) override {
    const StepTotals site_totals = Synchronizer::finish_step(mine);
    step_ = update().number;
    if (site_totals.stops > 0 && !asked_to_stop_) asked_to_stop_.emplace();
    const bool is_overdue = asked_to_stop_ && asked_to_stop_->seconds() > kSecondsToAgreeOnAStop;
    if (comm::max(sites().here.world, is_overdue || comm::is_silent())) rescue(step_);
    StepTotals agreed;
    if (chooser_ && chooser_->end_step(options_)) chooser_.reset();
    if (!options_.is_automatic && step_ == lands_at_) agreed = land();
    if (!options_.is_automatic && step_ % options_.interval == 0) {
      post(differences(&Tracked::touched, codec()), site_totals);
      for (Tracked& tracked : tables_) tracked.touched.clear();
      is_in_flight_ = true;
      lands_at_ = step_ + options_.overlap;
      if (options_.overlap == 0) agreed = land();
    }
    link().poll();
    return {site_totals.loss, agreed.stops, agreed.seconds};
  }

  void settle() override {
    if (!is_in_flight_) return;
    arrived_ = collect(step_);
    is_in_flight_ = false;
  }

  void merge() override {
    settle();
    const Codec& whole =
        options_.is_automatic || codec().keeps_largest ? codec_named("int8") : codec();
    post(differences(&Tracked::unshared, whole), {});
    const Blend mean = layout_.blend(collect(step_).messages, whole, shares_);

    const std::span<float> weights = network().weights();
    SparseUpdate{.values = {weights.begin(), weights.end()}}.append_to(set_aside_.emplace(),
                                                                       exact());
    for (const nn::Parameter* parameter : network().parameters()) {
      if (parameter->is_statistic) {
        average_over_sites(parameter->master);
        continue;
      }
      for (std::size_t i = parameter->slice.begin; i < parameter->slice.end; ++i)
        weights[i] = base_[i] + mean.dense[i];
    }
    network().round_weights();
    dense_bytes_aside_ = set_aside_->size();
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      std::vector<std::uint32_t> slots = mean.tables[t].slots;
      std::ranges::sort(slots);
      tables_[t].update_of(t, slots, nullptr).append_to(*set_aside_, exact());
      const MatrixView<float> base = tables_[t].base->own_weights();
      tables_[t].copy_rows(slots, [&](std::size_t i) { return base.row(slots[i]); });
      mean.tables[t].add_to(tables_[t].table, 1);
    }
  }

  void unmerge() override {
    const Blend own = layout_.blend({&set_aside_.value(), 1}, exact());
    set_aside_.reset();
    std::ranges::copy(own.dense, network().weights().begin());
    network().round_weights();
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      const store::OwnRows rows = own.tables[t].view();
      tables_[t].copy_rows(rows.slots, [&](std::size_t i) { return rows.values.row(i); });
    }
  }

  void save_site(io::ArraySink& sink) override {
    const comm::Communicator& site = sites().here.world;
    io::Json& state =
        sink.metadata()["training"]["site"] = {{"lands_at", arrived_ ? lands_at_ : 0}};
    if (!options_.is_automatic)
      state["chosen"] = {options_.interval, options_.overlap, options_.codec, options_.top_share};
    sink.write(site_array("base/dense"), base_);
    sink.write(site_array("momentum"), momentum_);
    for (Tracked& tracked : tables_) {
      tracked.base->save(sink);
      tracked.for_each_set([&](const std::string& array, const RankedSet& set) {
        std::vector<RowId> ids = set.list();
        for (RowId& id : ids) id = tracked.table.id_in(id);
        sink.write(array, comm::concatenate(site, ids));
      });
    }
    for (std::size_t i = 0; arrived_ && i < sites().count(); ++i)
      write_message(sink, fmt::format("in_flight/{}", i), arrived_->messages[i]);
    if (!set_aside_) return;
    const auto skipped = static_cast<std::ptrdiff_t>(site.is_root() ? 0 : dense_bytes_aside_);
    write_message(
        sink, "own",
        comm::concatenate(site, comm::Message(set_aside_->begin() + skipped, set_aside_->end())));
  }

  void load_site(io::ArraySource& source) override {
    source.visit_section("training", [&](const io::Json& training) {
      step_ = training.at("step");
      lands_at_ = training.at("site").at("lands_at");
      if (options_.is_automatic && training.at("site").contains("chosen"))
        keep_choice(training.at("site").at("chosen"));
    });
    if (options_.is_automatic) chooser_.emplace(sites(), link(), layout_.dense);
    source.read(site_array("base/dense"), std::span(base_), {layout_.dense});
    source.read(site_array("momentum"), std::span(momentum_), {layout_.dense});
    for (Tracked& tracked : tables_) {
      tracked.base->load(source);
      tracked.for_each_set([&](const std::string& array, RankedSet& set) {
        for (const RowId id : source.read_vector<RowId>(array)) {
          if (id < tracked.table.shape().rows && tracked.table.owns(id))
            set.insert(tracked.table.slot_of(id));
        }
      });
    }
    if (lands_at_ > 0) arrived_.emplace();
    for (std::size_t i = 0; arrived_ && i < sites().count(); ++i)
      arrived_->messages.push_back(read_message(source, fmt::format("in_flight/{}", i)));
    if (!source.arrays().contains(site_array("own"))) return;
    set_aside_ = read_message(source, "own");
    unmerge();
  }

 private:
  static const Codec& exact() { return codec_named("fp32"); }
  const Codec& codec() const { return codec_named(options_.codec); }

  static void write_message(io::ArraySink& sink, std::string_view name,
                            const comm::Message& message) {
    sink.begin(site_array(name), {io::ElementType::uint8, {message.size()}});
    sink.append(message);
  }

  static comm::Message read_message(io::ArraySource& source, std::string_view name) {
    const std::vector<std::uint8_t> stored = source.read_vector<std::uint8_t>(site_array(name));
    const std::span<const std::byte> bytes = std::as_bytes(std::span(stored));
    return {bytes.begin(), bytes.end()};
  }

  void take_rows(store::ShardedTable& table, const store::OwnRows& gradients) override {
    Synchronizer::take_rows(table, gradients);
    Tracked& tracked = tables_[layout_.index_of(table)];
    tracked.touched.insert(gradients.slots);
    tracked.unshared.insert(gradients.slots);
    if (chooser_) chooser_->count_row_values(gradients.slots.size() * gradients.values.columns);
  }

  void average_over_sites(std::span<float> values) const {
    std::vector<double> sums(values.begin(), values.end());
    for (double& value : sums) value *= sites().here.world.is_root() ? batch_share() : 0;
    sites().job.world.sum(sums);
    std::ranges::transform(sums, values.begin(),
                           [](double sum) { return static_cast<float>(sum); });
  }

  /// In bf16, a rank has only its own part of the fp32 weights.
  void complete_weights() {
    if (network().precision() == Precision::bf16) spread(network().weights());
  }

  /// This rank's part of the site's message: how the dense weights and some rows differ from the
  /// base.
  comm::Message differences(RankedSet Tracked::*rows, const Codec& codec) {
    complete_weights();
    comm::Message message;
    if (sites().here.world.is_root()) {
      SparseUpdate dense{.values = std::vector<float>(layout_.dense)};
      std::ranges::transform(network().weights(), base_, dense.values.begin(), std::minus());
      for (const nn::Parameter* parameter : network().parameters()) {
        if (parameter->is_statistic)
          std::ranges::fill(parameter->slice.of(std::span(dense.values)), 0.0F);
      }
      pack(std::move(dense), codec, options_.top_share, message);
    }
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      pack(tables_[t].update_of(t, (tables_[t].*rows).list(), tables_[t].base.get()), codec,
           options_.top_share, message);
    }
    return message;
  }

  StepTotals land() {
    settle();
    const Delivery delivery = std::exchange(arrived_, std::nullopt).value();
    extend_lineage(delivery.messages);
    const Blend mean = layout_.blend(delivery.messages, codec(), shares_);
    const Blend sent = layout_.blend({&delivery.messages[sites().index], 1}, codec());

    complete_weights();
    const std::span<float> weights = network().weights();
    const auto rate = static_cast<float>(options_.is_nesterov ? options_.outer_rate : 1);
    const auto inertia = static_cast<float>(options_.is_nesterov ? options_.outer_momentum : 0);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      momentum_[i] = inertia * momentum_[i] + mean.dense[i];
      const float step = rate * (mean.dense[i] + inertia * momentum_[i]);
      base_[i] += step;
      weights[i] += step - sent.dense[i];
    }
    network().round_weights();

    for (std::size_t t = 0; t < tables_.size(); ++t) {
      Tracked& tracked = tables_[t];
      mean.tables[t].add_to(*tracked.base, 1);
      mean.tables[t].add_to(tracked.table, 1);
      sent.tables[t].add_to(tracked.table, -1);
      for (const std::uint32_t slot : sent.tables[t].slots) {
        if (!tracked.touched.contains(slot)) tracked.unshared.erase(slot);
      }
    }
    return delivery.totals;
  }

  void keep_choice(const io::Json& chosen) {
    std::tie(options_.interval, options_.overlap, options_.codec, options_.top_share) =
        chosen.get<std::tuple<std::size_t, std::size_t, std::string, double>>();
    if (options_.overlap > options_.interval || options_.interval == 0 || !(options_.top_share > 0))
      throw bad_input("the checkpoint's choice for --wan auto is impossible");
    options_.is_automatic = false;
    log::info("keeping {}", options_.describe());
  }

  Layout layout_;
  std::vector<double> shares_;
  LinkOptions options_;
  std::vector<float> base_;
  std::vector<float> momentum_;
  std::vector<Tracked> tables_;

  std::size_t step_ = 0;
  std::size_t lands_at_ = 0;
  bool is_in_flight_ = false;
  std::optional<Stopwatch> asked_to_stop_;
  std::optional<Delivery> arrived_;  // But not landed.
  // While merged: this rank's own weights, the dense ones first.
  std::optional<comm::Message> set_aside_;
  std::size_t dense_bytes_aside_ = 0;

  std::optional<Chooser> chooser_;  // Until `--wan auto` has chosen.
};

}  // namespace

std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options) {
  return std::make_unique<LocalSteps>(parts, options);
}

}  // namespace rondo::sync
