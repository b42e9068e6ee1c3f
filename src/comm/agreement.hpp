// Before they train, sites agree on a few topics, such as their numbers of rows. Each site offers a
// value, and all get the same answer. Topics go by name and not by order, since a site that resumes
// asks about fewer of them than one that starts afresh.
#pragma once

#include "core/wire.hpp"

namespace rondo::comm {

struct Topic {
  enum Rule : std::uint8_t {
    /// The answer has each site's offer, in the order of the sites.
    gather,
    /// An offer is `Terms`, which must be the same at all sites. The answer has them once.
    equal,
    /// An offer is a list of `KeyCount`. The answer is one such list, with the sum for each key.
    add_counts,
  };

  static auto fields(auto& self) { return std::tie(self.name, self.rule, self.is_binding); }

  std::string name;  ///< It stands in messages, as in "the sites agree on the training rows".
  std::uint8_t rule = gather;
  bool is_binding = true;  ///< Whether a site that comes back must offer the same again.
  /// Whether a resumed run asks again. Checkpoints then keep the answer, so it must be small.
  bool is_needed_on_resume = true;
};

using Terms = std::map<std::string, std::string>;

/// Lists of these ascend by key and then by group.
struct KeyCount {
  static auto fields(auto& self) { return std::tie(self.key, self.group, self.count); }

  std::uint64_t key = 0;
  std::uint32_t group = 0;
  std::uint64_t count = 0;
};

/// Throws `bad_input` if an offer does not have the form that its topic's rule needs.
void require_valid_offer(const Topic& topic, const Bytes& offer);
/// Throws `bad_input`, with the first term that differs, unless two sites have offered the same.
/// `site` and `other_site` complete "at ..." in the message.
void require_same_terms(const Bytes& offer, const std::string& site, const Bytes& other_offer,
                        const std::string& other_site);
/// Returns the answer to the offers of the sites with these names.
std::vector<Bytes> answer_offers(const Topic& topic, std::vector<Bytes> offers,
                                 std::span<const std::string> names);

/// The link between sites implements this.
class Agreement {
 public:
  virtual ~Agreement() = default;

  /// Collective over the site. Sends the offer of its first rank, waits for all other sites, and
  /// returns the answer on all ranks.
  virtual std::vector<Bytes> agree(const Topic& topic, const Bytes& offer) = 0;
};

}  // namespace rondo::comm
