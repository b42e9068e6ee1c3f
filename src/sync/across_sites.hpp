// Synchronising sites over a slow link (docs/sites.md). Inside a site, a step is as ever. Between
// sites travel either each step's summed gradients, or the changes of the weights over some steps.
#pragma once

#include "comm/link.hpp"
#include "sync/codec.hpp"
#include "sync/synchronizer.hpp"

namespace rondo::sync {

struct LinkOptions {
  bool is_automatic = false;  ///< It chooses the interval, the overlap and the codec.
  std::size_t interval = 1;   ///< In steps. 1 exchanges gradients.
  std::size_t overlap =
      0;  ///< The steps until changes that were sent are applied. At most an interval.
  std::string codec = "fp32";
  double top_share = 0.1;
  /// An outer step on the mean change of the dense weights, in place of that change itself.
  bool is_nesterov = false;
  double outer_rate = 1;
  double outer_momentum = 0.5;

  bool has_local_steps() const { return is_automatic || interval > 1; }
  bool is_exact() const { return !has_local_steps() && codec_named(codec).is_exact; }
  /// As flags.
  std::string describe() const;
};

struct SiteParts {
  const comm::Sites& sites;
  comm::ReduceOptions reduce;
  nn::Network& network;
  std::vector<store::ShardedTable*> tables;
  kernels::Optimizer optimizer;
  std::vector<double> shares;  ///< Each site's, of the examples.
};

/// The functions that are not const are collective.
class AcrossSites : public Synchronizer {
 public:
  static std::unique_ptr<AcrossSites> make(const SiteParts& parts, const LinkOptions& options);

  /// The share of a batch that this site's updates follow.
  virtual double batch_share() const = 0;
  /// Between these two calls, the network and the tables hold the model of all sites. They change
  /// nothing for later steps.
  virtual void merge() {}
  virtual void unmerge() {}

  /// After `merge`. Waits for the other sites, in a way that notices a silent link.
  void meet(std::size_t steps_taken);

  /// Before the first step, unless there is a site's state to load: all sites have the same
  /// weights.
  virtual void start() = 0;
  /// Waits for the exchange in flight. Call it before `save_site`.
  virtual void settle() {}
  /// What only this site has, beside its weights and its optimiser's state.
  virtual void save_site(io::ArraySink& sink) = 0;
  /// After `load`.
  virtual void load_site(io::ArraySource& source) = 0;

  /// A hash of all that has crossed. Sites' checkpoints belong together if they agree in it.
  std::uint64_t lineage() const { return lineage_; }
  void set_lineage(std::uint64_t lineage) { lineage_ = lineage; }
  std::uint64_t sent_bytes() const { return link_.sent_bytes(); }

  /// While the link seems down, or a stop is overdue, all ranks of the site keep calling this with
  /// the steps that their weights have taken. It may `save`.
  void in_silence(std::function<void(std::size_t)> rescue) { rescue_ = std::move(rescue); }

 protected:
  struct Delivery {
    std::vector<comm::Message> messages;  ///< By site.
    StepTotals totals;                    ///< Over all sites.
  };

  explicit AcrossSites(const SiteParts& parts);

  const comm::Sites& sites() const { return sites_; }
  comm::Link& link() { return link_; }
  void post(const comm::Message& mine, const StepTotals& site_totals);
  Delivery collect(std::size_t steps_taken);
  void rescue(std::size_t steps_taken) const;
  void extend_lineage(std::span<const comm::Message> messages);

 private:
  const comm::Sites& sites_;
  comm::Link link_;
  std::uint64_t lineage_ = 0;
  std::function<void(std::size_t)> rescue_;
};

}  // namespace rondo::sync
