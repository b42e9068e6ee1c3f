#include "sync/sites/choice.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"

namespace rondo::sync {
namespace {

/// Also the shortest interval, so that a run equals one that was given the choice as flags.
constexpr std::size_t kTimedSteps = 8;
constexpr double kShareOfLink = 0.05;
constexpr std::size_t kLongestInterval = 1024;

/// One site's message, in bytes.
double message_bytes(const Pace& pace, const Codec& codec, const LinkOptions& options) {
  // Steps have many rows in common.
  const double values =
      pace.dense_values + pace.row_values * std::pow(static_cast<double>(options.interval), 0.75);
  const double sent = codec.keeps_largest ? options.top_share * values : values;
  const double ids = codec.keeps_largest ? options.top_share * pace.dense_values : 0;
  return static_cast<double>(codec.bytes_for(static_cast<std::size_t>(sent))) + ids;
}

/// After a pause, TCP starts again with ten packets, and doubles that with each round trip.
double flight_seconds(const comm::LinkSpeed& link, double bytes) {
  constexpr double first_burst = 14'000;
  return link.latency * (1 + 2 * std::log2(1 + bytes / first_burst)) + bytes / link.bytes_a_second;
}

}  // namespace

void choose_for(const comm::LinkSpeed& link, const Pace& pace, LinkOptions& options) {
  options.is_automatic = false;
  for (options.interval = kTimedSteps;; options.interval *= 2) {
    const double seconds = static_cast<double>(options.interval) * pace.step_seconds;
    for (const char* name : {"bf16", "int8", "topk"}) {
      options.codec = name;
      const double bytes = message_bytes(pace, codec_named(name), options);
      const double flight = flight_seconds(link, bytes);
      options.overlap = flight < seconds / 4 ? options.interval / 2 : options.interval;
      if (bytes <= kShareOfLink * seconds * link.bytes_a_second && flight <= seconds) return;
    }
    if (options.interval == kLongestInterval) return;
  }
}

bool Chooser::end_step(LinkOptions& options) {
  step_seconds_.push_back(std::exchange(watch_, {}).seconds());
  if (step_seconds_.size() < kTimedSteps) return false;
  std::ranges::sort(step_seconds_);
  std::array slowest{step_seconds_[kTimedSteps / 2],
                     static_cast<double>(comm::sum(sites_.here.world, row_values_)) / kTimedSteps};
  sites_.job.world.max(slowest);
  choose_for(speed_, {slowest[0], static_cast<double>(dense_values_), slowest[1]}, options);
  log::info(
      "the link carries {:.0f} Mbit/s with a round trip of {:.0f} ms, and a step takes {:.1f} ms; "
      "choosing {}",
      8e-6 * speed_.bytes_a_second, 2e3 * speed_.latency, 1e3 * slowest[0], options.describe());
  return true;
}

}  // namespace rondo::sync
