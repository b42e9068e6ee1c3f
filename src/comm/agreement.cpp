#include "comm/agreement.hpp"

#include <algorithm>

namespace rondo::comm {
namespace {

auto order_of(const KeyCount& entry) { return std::pair(entry.key, entry.group); }

std::vector<KeyCount> add_counts(std::span<const Bytes> offers) {
  std::vector<KeyCount> sums;
  for (const Bytes& offer : offers) {
    std::vector<KeyCount> both;
    std::ranges::merge(sums, wire::decode<std::vector<KeyCount>>(offer), std::back_inserter(both),
                       {}, order_of, order_of);
    sums.clear();
    for (const KeyCount& entry : both) {
      if (!sums.empty() && order_of(sums.back()) == order_of(entry)) {
        sums.back().count += entry.count;
      } else {
        sums.push_back(entry);
      }
    }
  }
  return sums;
}

}  // namespace

void require_valid_offer(const Topic& topic, const Bytes& offer) {
  wire::require_well_formed(topic.rule <= Topic::add_counts);
  if (topic.rule == Topic::equal) wire::decode<Terms>(offer);
  if (topic.rule == Topic::add_counts)
    wire::require_well_formed(
        std::ranges::is_sorted(wire::decode<std::vector<KeyCount>>(offer), {}, order_of));
}

void require_same_terms(const Bytes& offer, const std::string& site, const Bytes& other_offer,
                        const std::string& other_site) {
  const auto own = wire::decode<Terms>(offer);
  const auto other = wire::decode<Terms>(other_offer);
  // Another command, graph or model changes several terms at once, so those are compared first.
  std::vector<std::string> names{"the command", "the graph's digest", "--model"};
  for (const Terms* terms : {&own, &other}) {
    for (const auto& term : *terms) names.push_back(term.first);
  }
  for (const std::string& name : names) {
    const auto value_in = [&](const Terms& terms) {
      return terms.contains(name) && !terms.at(name).empty() ? terms.at(name) : "not set";
    };
    if (value_in(own) == value_in(other)) continue;
    throw bad_input("at {0}, {1} is {2}, and at {3}, {1} is {4}", site, name, value_in(own),
                    other_site, value_in(other));
  }
}

std::vector<Bytes> answer_offers(const Topic& topic, std::vector<Bytes> offers,
                                 std::span<const std::string> names) {
  if (topic.rule == Topic::add_counts) return {wire::encode(add_counts(offers))};
  if (topic.rule == Topic::gather) return offers;
  for (std::size_t site = 1; site < offers.size(); ++site)
    require_same_terms(offers[site], "site " + names[site], offers.front(),
                       "site " + names.front());
  offers.resize(1);
  return offers;
}

}  // namespace rondo::comm
