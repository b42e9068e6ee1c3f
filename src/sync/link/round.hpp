// Once they train, sites talk in numbered rounds. Each site that is present sends a contribution,
// and all get the same outcome, which is about as large as one contribution. The hub and the sites
// of one job compute it with the same function.
#pragma once

#include "sync/link/sparse_update.hpp"

namespace rondo::sync {

/// Says what a round is for, and how its updates are encoded and merged. All sites must agree on
/// it.
struct RoundKind {
  /// This is the purpose of the rounds that change the weights on which the sites agree.
  static constexpr const char* kExchange = "exchange";

  static auto fields(auto& self) {
    return std::tie(self.purpose, self.step, self.parts, self.codec, self.top_share, self.averages,
                    self.compresses, self.needs_all);
  }
  bool operator==(const RoundKind&) const = default;
  /// Returns words such as "the validation after step 200".
  std::string describe() const { return fmt::format("the {} after step {}", purpose, step); }
  const Codec& codec_of_outcome() const { return codec_named(compresses ? codec : "fp32"); }

  std::string purpose;
  std::size_t step = 0;  ///< This many steps come before the round.
  std::vector<PartShape> parts{};
  std::string codec = "fp32";
  double top_share = 1;
  bool averages = false;  ///< The updates are changes of weights to average, not gradients to add.
  /// Whether the outcome is in the codec too, as it must be if it crosses the link. If not, it is
  /// exact.
  bool compresses = false;
  bool needs_all = false;  ///< Whether the round waits for sites that are absent.
};

/// Holds named numbers that travel with a round.
struct Figures {
  static auto fields(auto& self) {
    return std::tie(self.sums, self.means, self.maxima, self.mean_values);
  }

  std::map<std::string, double> sums{};
  std::map<std::string, double> means{};  ///< They are weighted by the sites' shares.
  std::map<std::string, double> maxima{};
  std::vector<double> mean_values{};  ///< These are averaged too, place by place.
};

struct Contribution {
  static auto fields(auto& self) {
    return std::tie(self.kind, self.share, self.figures, self.updates);
  }

  RoundKind kind;
  double share = 1;  ///< The site has this fraction of all examples.
  Figures figures{};
  Bytes updates{};  ///< They are encoded as sparse_update.hpp describes.
};

struct Outcome {
  static auto fields(auto& self) {
    return std::tie(self.kind, self.members, self.share, self.figures, self.updates);
  }

  RoundKind kind;
  std::vector<std::uint32_t> members{};  ///< These sites have contributed.
  double share = 1;                      ///< They have this fraction of all examples.
  Figures figures{};
  Bytes updates{};
};

/// Throws `bad_input` unless a contribution can be merged, and all its updates are finite.
void require_valid(const Contribution& contribution);

/// Merges the sites' contributions, which are of one kind. An absent site's is null.
///
/// Gradients are added, and scaled up for the absent sites' examples. Changes of weights are
/// averaged, and a table's row only over the sites that have sent it. If the outcome's codec
/// `keeps_largest`, it has only as many dense values as one site sends. The others stay with their
/// senders, as do those that they have left out themselves.
Outcome merge_round(std::span<const Contribution* const> contributions);
/// Does the same for the contributions of all sites.
Outcome merge_round(const std::vector<Contribution>& contributions);

}  // namespace rondo::sync
