// Synchronises sites over a slow link (docs/sites.md). Inside a site, a step runs as it does in
// `Synchronizer`. Between sites there are two methods: sites/lockstep.cpp exchanges the gradients
// of every step, and sites/local_steps.cpp exchanges the change of the weights over several steps.
#pragma once

#include "sync/link/link.hpp"
#include "sync/sites/layout.hpp"
#include "sync/synchronizer.hpp"

namespace rondo::sync {

struct LinkOptions {
  /// The interval, the overlap and the codec are still to be chosen, from measurements.
  bool is_automatic = false;
  /// The sites exchange once in this many steps. With 1 they exchange gradients, not weights.
  std::size_t interval = 1;
  /// An exchange is applied this many steps after it was sent, which is at most `interval`.
  std::size_t overlap = 0;
  std::string codec = "fp32";
  double top_share = 0.1;  ///< The codec topk sends this fraction of the weights and of the rows.
  /// The mean change of the dense weights is not applied as it is. Instead it drives a step of SGD
  /// with Nesterov momentum, as in DiLoCo, with the rate and the momentum below.
  bool is_nesterov = false;
  double outer_rate = 1;
  double outer_momentum = 0.5;

  bool has_local_steps() const { return is_automatic || interval > 1; }
  /// Returns whether the model equals that of training without sites, up to rounding.
  bool is_exact() const { return !has_local_steps() && codec_named(codec).is_exact; }
  /// Returns the command-line flags that give these options.
  std::string describe() const;
};

/// Holds what `AcrossSites` works on. All that it refers to must outlive that object.
struct SiteParts {
  const comm::Sites& sites;
  Link& link;
  comm::ReduceOptions reduce;
  nn::Network& network;
  std::vector<store::ShardedTable*> tables;
  kernels::Optimizer optimizer;
  std::vector<double> shares;  ///< Gives each site's fraction of the examples in a batch.
};

class AcrossSites : public Synchronizer {
 public:
  /// Collective over all sites. Returns the method that `options` ask for.
  static std::unique_ptr<AcrossSites> make(const SiteParts& parts, const LinkOptions& options);

  /// Returns the fraction of a batch from which this site computes an update.
  virtual double batch_share() const { return 1; }

  /// Collective over all sites. Prepares a step before which all sites have been given the same
  /// weights, and drops whatever was still to be exchanged. A resumed run calls `load_site`
  /// instead.
  virtual void start() {}
  /// Collective over all sites. Puts the mean of all sites' models into the network and the tables,
  /// for validation or a checkpoint.
  virtual void merge(std::size_t steps_taken) = 0;
  /// Runs the network on one of this site's recent batches, which count from 0, and returns the
  /// gradients of its embedding rows.
  using Rehearsal = std::function<RowGradients(std::size_t batch)>;
  /// Collective over all sites. Improves the merged model of sites that have their own rows, as
  /// sites/site_rows.hpp describes.
  virtual void fit_site_rows(std::size_t /*steps_taken*/, float /*learning_rate*/,
                             const Rehearsal& /*rehearse*/) {}
  /// Restores this site's own weights, so that `merge` has no effect on later steps.
  virtual void unmerge() {}
  /// Collective over all sites. Merges the figures of each site's first rank, in a round of this
  /// kind. No exchange may be in flight, which `merge` ensures.
  Outcome combine(const RoundKind& kind, Figures mine);
  /// Says whether the coming rounds wait for sites that are absent. All sites must say the same.
  void wait_for_all_sites(bool waits) { waits_for_all_ = waits; }

  /// Returns whether this site should train on a step, which counts from 0.
  bool claim_step(std::size_t step) { return link_.claim_step(step); }
  /// Collective over all sites. Ends a step that this site has not trained on, in place of all
  /// calls after `begin_step`. It applies what the other sites have made of it.
  virtual StepTotals skip_step(const StepTotals& mine) = 0;

  /// Collective over the site. Waits for the exchange in flight, if any. Call it before
  /// `save_site`.
  virtual void wait_for_exchange() {}
  /// Collective over the site. Writes the state of the method, which differs between sites. The
  /// weights and the optimiser's state are left to `save`.
  virtual void save_site(io::ArraySink& sink) = 0;
  /// Collective over all sites. Reads what `save_site` has written. Call it after `load`.
  virtual void load_site(io::ArraySource& source) = 0;

  /// Returns a hash of all exchanges that have been applied. The checkpoints of several sites
  /// belong to the same run if they agree in it.
  std::uint64_t lineage() const { return lineage_; }
  void set_lineage(std::uint64_t lineage) { lineage_ = lineage; }
  Link& link() const { return link_; }

  /// Sets a callback for when the link within a job seems to be down, or its sites take too long to
  /// agree on a stop. All ranks of the site then keep calling it, with the number of steps that
  /// their weights have taken. It may call `save`, to write an emergency checkpoint.
  void on_silence(std::function<void(std::size_t)> callback) { on_silence_ = std::move(callback); }

 protected:
  AcrossSites(const SiteParts& parts, LinkOptions options);

  const Codec& codec() const { return codec_named(options_.codec); }
  /// Returns a round after this many steps, which carries updates in a codec.
  RoundKind round_of(std::string purpose, std::size_t steps_taken, const Codec& codec) const;
  /// Collective over the site. Starts a round, to which each rank of the site adds `updates`.
  void post(RoundKind kind, Bytes updates, Figures figures);
  /// Collective over the site. Waits for the round. `steps_taken` is for `on_silence`.
  Delivery collect(std::size_t steps_taken);
  /// Returns what an exchange carries of the site's totals.
  static Figures figures_of(const StepTotals& site_totals);
  /// Returns the totals on which this site acts after an exchange. Separate jobs each stop and save
  /// by themselves.
  StepTotals totals_after(const Outcome& outcome, const StepTotals& site_totals) const;
  /// Adds an exchange that is about to be applied to the hash that `lineage` returns.
  void extend_lineage(const Outcome& outcome);

  /// Adds the running statistics, such as those of batch normalisation, to the figures of a round.
  void add_statistics(Figures& figures) const;
  /// Sets them to the means that the round has returned.
  void take_statistics(const Figures& figures) const;

  const comm::Sites& sites_;
  const comm::Communicator& site_;  // It has the ranks of this site.
  Link& link_;
  std::vector<double> shares_;  // Each site has this fraction of the examples.
  LinkOptions options_;
  Layout layout_;
  std::function<void(std::size_t)> on_silence_ = [](std::size_t) {};

 private:
  std::uint64_t lineage_ = 0;
  bool waits_for_all_ = false;
};

// Collective over all sites. These make the two methods between which `AcrossSites::make` chooses.
std::unique_ptr<AcrossSites> in_lockstep(const SiteParts& parts, const LinkOptions& options);
std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options);

/// Returns the full name under which a checkpoint stores one of the arrays of `save_site`.
inline std::string site_array(const std::string& name) { return "training/site/" + name; }

}  // namespace rondo::sync
