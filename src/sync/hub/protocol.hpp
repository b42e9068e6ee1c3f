// The messages between a site and its hub, which core/wire.hpp encodes.
//
// A site says `Hello`, and makes its `Offer` on each topic. It then asks to `Follow` the rounds
// from where its checkpoint stands, and the hub sends each `Closed` round in order, whether or not
// the site took part. The site sends a `Post` for each round that is still open. After a lost
// connection, it says all of that again that has not been answered.
#pragma once

#include "comm/agreement.hpp"
#include "sync/link/round.hpp"

namespace rondo::sync::hub {

inline constexpr std::size_t kProtocolVersion = 1;
inline constexpr std::size_t kMaxSites = 256;
inline constexpr std::size_t kMaxNameBytes = 64;
/// The first message of a connection may be no longer.
inline constexpr std::size_t kMaxHelloBytes = 1024;

/// The first topic of a run. Each site offers a `Member`.
inline constexpr const char* kMembersTopic = "the sites' names";
struct Member {
  static auto fields(auto& self) { return std::tie(self.name, self.ranks); }

  std::string name;
  std::size_t ranks = 1;
};

/// Returns whether a name is short, and has no spaces or control characters to garble a log.
inline bool is_site_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::none_of(name, [](unsigned char c) { return c <= ' ' || c == 0x7F; });
}

/// A set of steps, as ascending ranges that do not touch.
struct StepSet {
  static auto fields(auto& self) { return std::tie(self.ranges); }

  bool contains(std::size_t step) const {
    const auto found = std::ranges::upper_bound(ranges, step, {}, &Range::end);
    return found != ranges.end() && found->contains(step);
  }
  void add(Range steps) {
    auto first = std::ranges::lower_bound(ranges, steps.begin, {}, &Range::end);
    auto last = first;
    for (; last != ranges.end() && last->begin <= steps.end; ++last)
      steps = {std::min(steps.begin, last->begin), std::max(steps.end, last->end)};
    ranges.insert(ranges.erase(first, last), steps);
  }

  std::vector<Range> ranges;
};

/// Either side sends this when it has had nothing else to say for a while.
struct Heartbeat {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

// A site sends these.

/// Every version of the protocol starts with this message, and the message with `version`.
struct Hello {
  static auto fields(auto& self) {
    return std::tie(self.version, self.site, self.job, self.run, self.overwrites);
  }

  std::size_t version = kProtocolVersion;
  std::string site;
  std::uint64_t job = 0;    ///< Each start of the site's command draws a new number.
  std::uint64_t run = 0;    ///< It is the number from an earlier `Welcome`, or 0 for a new site.
  bool overwrites = false;  ///< The site was started with --overwrite.
};

struct Offer {
  static auto fields(auto& self) { return std::tie(self.topic, self.value); }

  comm::Topic topic;
  Bytes value;
};

struct Follow {
  static auto fields(auto& self) { return std::tie(self.round); }

  std::size_t round = 0;  ///< The site needs the rounds from this one on. They count from 0.
};

struct Post {
  static auto fields(auto& self) { return std::tie(self.round, self.trained, self.contribution); }

  std::size_t round = 0;
  StepSet trained;  ///< The site has trained on these steps since its command began.
  Contribution contribution;
};

struct Position {
  static auto fields(auto& self) { return std::tie(self.applied, self.saved); }

  std::size_t applied = 0;  ///< The site has taken this many rounds.
  std::size_t saved = 0;    ///< It will not need the rounds before this one again.
};

/// The hub answers this with an `Echo`, by which a site measures its link.
struct Probe {
  static auto fields(auto& self) { return std::tie(self.padding); }

  Bytes padding;
};

/// The site has saved the run's final model. The hub answers with an `Echo`.
struct Goodbye {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

using ToHub = std::variant<Hello, Heartbeat, Offer, Follow, Post, Position, Probe, Goodbye>;

// The hub sends these.

/// The hub closes the connection after this message, whose form no version of the protocol changes.
struct Refusal {
  static auto fields(auto& self) { return std::tie(self.reason, self.may_return); }

  std::string reason;
  bool may_return = false;  ///< Whether the same command would be admitted if it started again.
};

struct Welcome {
  static auto fields(auto& self) { return std::tie(self.run, self.deadline_seconds); }

  std::uint64_t run = 0;        ///< This random number names the run.
  double deadline_seconds = 0;  ///< Either side gives up a connection that is silent this long.
};

/// Says for whom an offer or a round waits, in words for the site's log. Empty text means nobody.
struct Waiting {
  static auto fields(auto& self) { return std::tie(self.text); }

  std::string text;
};

struct Answer {
  static auto fields(auto& self) { return std::tie(self.topic, self.values); }

  std::string topic;
  std::vector<Bytes> values;
};

/// Says how far the run has come.
struct Front {
  static auto fields(auto& self) { return std::tie(self.rounds, self.step); }

  std::size_t rounds = 0;
  std::size_t step = 0;  ///< The latest round came after this many steps.
};

/// The answer to `Follow`.
struct History {
  static auto fields(auto& self) { return std::tie(self.front, self.trained); }

  Front front;
  StepSet trained;  ///< The rounds so far hold this site's work on these steps.
};

struct Closed {
  static auto fields(auto& self) {
    return std::tie(self.round, self.front, self.outcome, self.is_counted, self.earlier_updates);
  }

  std::size_t round = 0;
  Front front;
  Outcome outcome;
  bool is_counted = false;  ///< Whether the outcome has a contribution of this site.
  /// These are that contribution's updates, if an earlier job of the site has sent them.
  std::optional<Bytes> earlier_updates{};
};

struct Echo {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

using ToSite = std::variant<Refusal, Heartbeat, Welcome, Waiting, Answer, History, Closed, Echo>;

}  // namespace rondo::sync::hub
