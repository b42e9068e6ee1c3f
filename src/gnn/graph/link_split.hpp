// Divides the edges of the relations that link prediction predicts into training, validation and
// test links. A link is a pair of nodes in a relation, however often it is listed. There are three
// ways, of which the first that applies is taken:
//
//  - The user has listed the held-out edges.
//  - The edges have times. A link's time is that of its first edge, and the newest are held out.
//  - A hash of the two ids decides. It ignores direction and relation, so every edge between a
//    held-out pair is hidden, and a pair has the same split in next week's graph.
#pragma once

#include <compare>
#include <memory>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

struct Link {
  std::uint32_t relation;  ///< An index into `LinkRelations::all`.
  NodeId source;
  NodeId target;

  // NOLINTNEXTLINE(modernize-use-nullptr): The compiler compares the members with 0.
  auto operator<=>(const Link&) const = default;
};

/// The relations whose links a model predicts.
struct LinkRelations {
  std::vector<std::size_t> all;
  bool is_symmetric = false;  ///< Whether a link has no direction.
  bool has_loops = false;     ///< Whether a node can be linked to itself.

  /// Returns, for each relation of the graph, whether it joins the same two types as one of these.
  std::vector<bool> alongside(const Schema& schema) const;

  /// Calls `visit(source, time)` once for each link in a target's list.
  template <class Visit>
  void for_each_link(const Relation& relation, NodeId target, const NeighbourList& list,
                     const Visit& visit) const {
    const bool skips_loops = !has_loops && relation.source == relation.target;
    for (std::size_t i = 0; i < list.size(); ++i) {
      const NodeId source = list.sources[i];
      if ((i > 0 && source == list.sources[i - 1]) || (skips_loops && source == target)) continue;
      // Of the two copies of an undirected edge, each node keeps about half.
      if (is_symmetric && (source < target) != ((source ^ target) % 2 == 0)) continue;
      visit(source, list.time(i));
    }
  }
};

/// Records how a model's training links were chosen, so that a test can keep clear of them.
struct LinkHoldOut {
  std::string graph_digest;
  LinkShares shares;  ///< A share is 0 if no links were drawn for that split.
  bool is_by_time = false;
  double trained_until = 0;  ///< With a split by time, the training links are older than this.

  static LinkHoldOut load(const io::ArraySource& model);
  void save(io::ArraySink& sink) const;
};

/// The constructors and `links_in` are collective.
class LinkSplit {
 public:
  /// Splits the links for training. If the user has listed test edges alone, validation links are
  /// drawn from the others only if `may_hold_out`.
  LinkSplit(GraphFile& file, LinkRelations relations, bool may_hold_out);
  /// Splits the links for testing a model, or with `goes_on` for training it further. Throws if
  /// that model may have been trained on the links that would be held out.
  LinkSplit(GraphFile& file, LinkRelations relations, const LinkHoldOut& trained,
            bool goes_on = false);

  const LinkRelations& relations() const { return relations_; }
  const LinkHoldOut& hold_out() const { return hold_out_; }
  /// Returns whether validation links were drawn beside the test edges that the user has listed.
  bool has_added_validation() const { return is_listed_ && hold_out_.shares.valid > 0; }
  std::size_t size_of(Split split) const { return sizes_.at(static_cast<int>(split) - 1); }
  /// Returns the number of training links in each period, or in all if there are no periods.
  const std::vector<std::uint64_t>& training_sizes() const { return training_sizes_; }
  /// Returns the time from which the links of the loaded graph are no training links.
  Time end_of_training() const { return starts_[0]; }

  /// Returns what the graph must be loaded with, so that no held-out link is in it. This object
  /// must outlive the loading.
  EdgeSelection selection() const;
  /// Returns the period from which the links of a split are predicted.
  std::size_t period_of(Split split) const;
  /// Returns the links of a split in ascending order, or a fixed sample of about `most`.
  std::vector<Link> links_in(Split split, std::size_t most = ~std::size_t{0}) const;

 private:
  /// Reads the listed edges, and decides which way of splitting applies.
  void open();
  /// Sets `has_times_`. Throws if only some of the edges between the predicted types have times.
  void check_times();
  void hash_ids();
  void choose_periods(double earliest_held_out);
  void count_links();

  /// Calls `visit(link, time)` on each host's first rank for the links in its lists.
  template <class Visit>
  void for_each_link(const Visit& visit) const;
  /// Returns a link's random number for sampling, which is the same on any hosts.
  static double chance_of(const Link& link);
  Split drawn_split(const Relation& relation, NodeId source, NodeId target) const;
  /// Returns whether this edge, or its reverse, is among the listed ones.
  bool is_listed(Link link) const;
  /// Returns `none` for the listed links, and for their reverses.
  Split split_of(const Link& link, Time time) const;

  GraphFile& file_;
  LinkRelations relations_;
  LinkHoldOut hold_out_;
  bool has_times_ = false;
  bool is_listed_ = false;
  std::array<std::vector<Link>, 2> listed_;  // The validation and the test links, ascending.
  std::array<Time, 2> starts_{kEndOfTime, kEndOfTime};  // The times at which those splits begin.
  Periods periods_;
  std::vector<std::vector<std::uint64_t>> hashes_;  // Of each type's ids, on a host's first rank.
  std::array<std::uint64_t, 3> sizes_{};
  std::vector<std::uint64_t> training_sizes_;
};

}  // namespace rondo::gnn
