#include "gnn/graph/link_split.hpp"

#include <limits>

#include <nlohmann/json.hpp>

#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

constexpr const char* kLinksSection = "held_out_links";

double as_fraction(std::uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

}  // namespace

std::vector<bool> LinkRelations::alongside(const Schema& schema) const {
  std::vector<bool> result;
  for (const Relation& other : schema.relations) {
    result.push_back(std::ranges::any_of(all, [&](std::size_t r) {
      const Relation& own = schema.relations[r];
      return std::minmax(own.source, own.target) == std::minmax(other.source, other.target);
    }));
  }
  return result;
}

LinkHoldOut LinkHoldOut::load(const io::ArraySource& model) {
  return model.parse_section(kLinksSection, [](const io::Json& json) {
    return LinkHoldOut{json.at("graph_digest"),
                       {json.at("seed"), json.at("valid"), json.at("test")},
                       json.at("by_time"),
                       json.at("trained_until")};
  });
}

void LinkHoldOut::save(io::ArraySink& sink) const {
  sink.metadata()[kLinksSection] = {
      {"graph_digest", graph_digest}, {"seed", shares.seed},   {"valid", shares.valid},
      {"test", shares.test},          {"by_time", is_by_time}, {"trained_until", trained_until}};
}

template <class Visit>
void LinkSplit::for_each_link(const Visit& visit) const {
  for (std::uint32_t index = 0; index < relations_.all.size(); ++index) {
    const Relation& relation = file_.schema().relations[relations_.all[index]];
    file_.read_edges(relations_.all[index], [&](NodeId target, const NeighbourList& list) {
      relations_.for_each_link(relation, target, list, [&](NodeId source, Time time) {
        visit(Link{index, source, target}, time);
      });
    });
  }
}

LinkSplit::LinkSplit(GraphFile& file, LinkRelations relations, bool may_hold_out)
    : file_(file), relations_(std::move(relations)) {
  open();
  if (is_listed_) {
    hold_out_.shares.test = 0;
    if (!listed_[0].empty() || !may_hold_out) hold_out_.shares.valid = 0;
  }
  hash_ids();
  choose_periods(-std::numeric_limits<double>::infinity());
  count_links();
}

LinkSplit::LinkSplit(GraphFile& file, LinkRelations relations, const LinkHoldOut& trained,
                     bool goes_on)
    : file_(file), relations_(std::move(relations)) {
  open();
  if (is_listed_ && goes_on) {
    const bool draws = listed_[0].empty() && !trained.is_by_time;
    hold_out_.shares = {trained.shares.seed, draws ? trained.shares.valid : 0, 0};
  } else if (is_listed_) {
    const bool is_same = trained.graph_digest == file.digest();
    hold_out_.shares = is_same ? trained.shares : LinkShares{0, 0, 0};
  } else if (trained.is_by_time != hold_out_.is_by_time ||
             (!trained.is_by_time && trained.shares.test == 0 && !goes_on)) {
    throw bad_input(
        "{}: the model's training links were chosen in another way, so it may have been trained on "
        "any of these; import the graph with --test-edges, or as its training graph was imported",
        file.name());
  } else {
    hold_out_.shares = trained.shares;
  }
  hash_ids();
  choose_periods(trained.trained_until);
  count_links();
}

void LinkSplit::open() {
  const Schema& schema = file_.schema();
  check_times();
  for (std::uint32_t index = 0; index < relations_.all.size(); ++index) {
    const Relation& relation = schema.relations[relations_.all[index]];
    for (std::size_t i = 0; i < listed_.size(); ++i) {
      if (relation.held_out[i] == 0) continue;
      is_listed_ = true;
      const std::string array = edge_array(relations_.all[index], name_of(kSplits[i + 1]));
      const auto ends = file_.share<NodeId>(array, {relation.held_out[i], 2});
      bool are_nodes = true;
      for (std::size_t next = 0; next < ends.size(); next += 2) {
        Link link{index, ends[next], ends[next + 1]};
        are_nodes &= link.source < schema.types[relation.source].nodes &&
                     link.target < schema.types[relation.target].nodes;
        if (relations_.is_symmetric && link.source > link.target)
          std::swap(link.source, link.target);
        const bool is_loop = relation.source == relation.target && link.source == link.target;
        if (!is_loop || relations_.has_loops) listed_[i].push_back(link);
      }
      file_.require(array, [&] { return are_nodes; });
    }
  }
  for (std::vector<Link>& links : listed_) {
    std::ranges::sort(links);
    links.erase(std::unique(links.begin(), links.end()), links.end());
  }
  hold_out_ = {file_.digest(), schema.link_shares, has_times_ && !is_listed_};
}

void LinkSplit::check_times() {
  const Schema& schema = file_.schema();
  has_times_ = std::ranges::any_of(relations_.all,
                                   [&](std::size_t r) { return schema.relations[r].has_times; });
  const std::vector<bool> alongside = relations_.alongside(schema);
  for (std::size_t r = 0; has_times_ && r < alongside.size(); ++r) {
    if (!alongside[r] || schema.relations[r].has_times || schema.reversed_by(r)) continue;
    throw bad_input(
        "{}: some predicted links have times, but {} has none, so its edges could give later links "
        "away; "
        "import it with times, or choose links between other types with --target-relations",
        file_.name(), schema.full_name(schema.relations[r]));
  }
}

void LinkSplit::hash_ids() {
  const Schema& schema = file_.schema();
  if (hold_out_.is_by_time || hold_out_.shares.valid + hold_out_.shares.test == 0) return;
  hashes_.resize(schema.types.size());
  comm::on_each_host(file_.cluster(), [&] {
    for (std::size_t type = 0; type < hashes_.size(); ++type) {
      // User 7 and item 7 are different nodes. The name of a graph's only type does not matter.
      const Random own =
          Random(hold_out_.shares.seed).fork(hashes_.size() > 1 ? schema.types[type].name : "");
      hashes_[type].reserve(schema.types[type].nodes);
      file_.read_ids(type, [&](NodeId, std::string_view id) {
        hashes_[type].push_back(own.bits(hash_id(id)));
      });
    }
  });
}

void LinkSplit::choose_periods(double earliest_held_out) {
  if (!has_times_) return;
  constexpr double sampled_links = 1U << 20U;
  const Schema& schema = file_.schema();
  double edges = 0;
  for (const std::size_t r : relations_.all) edges += double(schema.relations[r].edges);
  std::vector<Time> times;
  for_each_link([&](const Link& link, Time time) {
    if (chance_of(link) * edges < sampled_links) times.push_back(time);
  });
  times = file_.join_over_hosts(std::move(times));
  std::ranges::sort(times);
  if (!hold_out_.is_by_time) {
    periods_ = Periods(times);
    return;
  }
  const auto start_of_last = [&](double share) {
    const auto count = static_cast<std::size_t>(share * double(times.size()));
    return count == 0
               ? kEndOfTime
               : std::max(times[times.size() - count], schema.time_scale.stored(earliest_held_out));
  };
  starts_ = {start_of_last(hold_out_.shares.valid + hold_out_.shares.test),
             start_of_last(hold_out_.shares.test)};
  hold_out_.trained_until =
      schema.time_scale.seconds(times.empty() ? 0 : std::min(starts_[0], times.back() + 1));
  std::erase_if(times, [&](Time time) { return time >= starts_[0]; });
  periods_ = Periods(times, {starts_[0], starts_[1]});
}

void LinkSplit::count_links() {
  training_sizes_.resize(std::max<std::size_t>(periods_.size(), 1));
  // These are the time of the newest training link, and the negated time of the oldest listed one.
  std::array<double, 2> bounds{0, -double{kEndOfTime}};
  for_each_link([&](const Link& link, Time time) {
    const Split split = split_of(link, time);
    if (split != Split::none) ++sizes_[static_cast<int>(split) - 1];
    if (split == Split::train) ++training_sizes_[periods_.of(time)];
    if (split == Split::train) bounds[0] = std::max<double>(bounds[0], time);
    if (split == Split::none) bounds[1] = std::max(bounds[1], -double(time));
  });
  file_.cluster().world.max(bounds);
  if (has_times_ && bounds[0] > -bounds[1])
    log::warning(
        "{}: some listed held-out links are older than training links, and are predicted from "
        "those too",
        file_.name());
  file_.sum_over_hosts(std::span<std::uint64_t>(sizes_));
  file_.sum_over_hosts(std::span(training_sizes_));
  for (std::size_t i = 0; i < listed_.size(); ++i) sizes_[i + 1] += listed_[i].size();
}

double LinkSplit::chance_of(const Link& link) {
  return as_fraction(Random(link.relation).bits(std::uint64_t{link.source} << 32U | link.target));
}

Split LinkSplit::drawn_split(const Relation& relation, NodeId source, NodeId target) const {
  if (hashes_.empty()) return Split::train;
  if (source == target && relation.source == relation.target && !relations_.has_loops)
    return Split::train;
  const double draw =
      as_fraction(hash_pair(hashes_[relation.source][source], hashes_[relation.target][target]));
  const LinkShares& shares = hold_out_.shares;
  return draw < shares.test                  ? Split::test
         : draw < shares.test + shares.valid ? Split::valid
                                             : Split::train;
}

bool LinkSplit::is_listed(Link link) const {
  const Relation& relation = file_.schema().relations[relations_.all[link.relation]];
  return std::ranges::any_of(listed_, [&](const std::vector<Link>& links) {
    return std::ranges::binary_search(links, link) ||
           (relation.source == relation.target &&
            std::ranges::binary_search(links, Link{link.relation, link.target, link.source}));
  });
}

Split LinkSplit::split_of(const Link& link, Time time) const {
  if (is_listed_ && is_listed(link)) return Split::none;
  if (hold_out_.is_by_time)
    return time < starts_[0] ? Split::train : time < starts_[1] ? Split::valid : Split::test;
  return drawn_split(file_.schema().relations[relations_.all[link.relation]], link.source,
                     link.target);
}

EdgeSelection LinkSplit::selection() const {
  if (hashes_.empty() && !is_listed_) return {.periods = periods_};
  const Schema& schema = file_.schema();
  // For each relation, this has the predicted one that it is or reverses, if any.
  std::vector<std::optional<std::uint32_t>> predicted(schema.relations.size());
  for (std::size_t r = 0; r < predicted.size(); ++r) {
    const auto found = std::ranges::find(relations_.all, schema.reversed_by(r).value_or(r));
    if (found != relations_.all.end()) predicted[r] = found - relations_.all.begin();
  }
  const auto hides = [this, predicted, alongside = relations_.alongside(schema)](
                         std::size_t r, NodeId source, NodeId target) {
    if (!alongside[r]) return false;
    if (drawn_split(file_.schema().relations[r], source, target) != Split::train) return true;
    if (!is_listed_ || !predicted[r]) return false;
    if (relations_.all[*predicted[r]] != r) std::swap(source, target);
    return is_listed({*predicted[r], source, target});
  };
  return {hides, periods_};
}

std::size_t LinkSplit::period_of(Split split) const {
  if (!hold_out_.is_by_time || split == Split::train) return Periods::kAfterAll;
  return periods_.of(starts_[split == Split::test ? 1 : 0]);
}

std::vector<Link> LinkSplit::links_in(Split split, std::size_t most) const {
  const auto is_sampled = [&](const Link& link) {
    return chance_of(link) * double(size_of(split)) < double(most);
  };
  std::vector<Link> links;
  for_each_link([&](const Link& link, Time time) {
    if (split_of(link, time) == split && is_sampled(link)) links.push_back(link);
  });
  links = file_.join_over_hosts(std::move(links));
  if (split != Split::train)
    std::ranges::copy_if(listed_[split == Split::test ? 1 : 0], std::back_inserter(links),
                         is_sampled);
  std::ranges::sort(links);
  return links;
}

}  // namespace rondo::gnn
