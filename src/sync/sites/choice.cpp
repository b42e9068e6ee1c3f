#include "sync/sites/choice.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"

namespace rondo::sync {
namespace {

/// This many steps are timed. It is also the shortest interval, so no exchange is due before the
/// choice is made, and the run equals one that was given the same choice as flags.
constexpr std::size_t kTimedSteps = 8;
/// Exchanges may use this fraction of the link's bandwidth.
constexpr double kShareOfLink = 0.05;
constexpr std::size_t kLongestInterval = 1024;

/// Estimates the size of one site's message. With topk, the id of a dense weight takes about a
/// byte.
double message_bytes(const StepProfile& step, const Codec& codec, const LinkOptions& options) {
  // Steps have many rows in common, so the distinct rows grow more slowly than the interval.
  const double values =
      step.dense_values + step.row_values * std::pow(static_cast<double>(options.interval), 0.75);
  const double sent = codec.keeps_largest ? options.top_share * values : values;
  const double ids = codec.keeps_largest ? options.top_share * step.dense_values : 0;
  return static_cast<double>(codec.bytes_for(static_cast<std::size_t>(sent))) + ids;
}

/// Estimates the time until a message has arrived. After a pause, TCP goes through its slow start
/// again: it sends ten packets, and doubles that with each round trip.
double flight_seconds(const comm::LinkSpeed& link, double bytes) {
  constexpr double first_burst = 14'000;
  return link.latency * (1 + 2 * std::log2(1 + bytes / first_burst)) +
         bytes / link.bytes_per_second;
}

}  // namespace

void choose_for(const comm::LinkSpeed& link, const StepProfile& step, LinkOptions& options) {
  options.is_automatic = false;
  for (options.interval = kTimedSteps;; options.interval *= 2) {
    const double seconds = static_cast<double>(options.interval) * step.seconds;
    for (const char* name : {"bf16", "int8", "topk"}) {
      options.codec = name;
      const double bytes = message_bytes(step, codec_named(name), options);
      const double flight = flight_seconds(link, bytes);
      options.overlap = flight < seconds / 4 ? options.interval / 2 : options.interval;
      if (bytes <= kShareOfLink * seconds * link.bytes_per_second && flight <= seconds) return;
    }
    if (options.interval == kLongestInterval) return;
  }
}

bool LinkTuner::end_step(LinkOptions& options) {
  step_seconds_.push_back(std::exchange(watch_, {}).seconds());
  if (step_seconds_.size() < kTimedSteps) return false;
  std::ranges::sort(step_seconds_);
  // Take the median time, and the mean number of row values, of the site where they are largest.
  std::array slowest{step_seconds_[kTimedSteps / 2],
                     static_cast<double>(comm::sum(sites_.here.world, row_values_)) / kTimedSteps};
  sites_.job.world.max(slowest);
  choose_for(speed_, {slowest[0], static_cast<double>(dense_values_), slowest[1]}, options);
  log::info(
      "the link carries {:.0f} Mbit/s with a round trip of {:.0f} ms, and a step takes {:.1f} ms; "
      "choosing {}",
      8e-6 * speed_.bytes_per_second, 2e3 * speed_.latency, 1e3 * slowest[0], options.describe());
  return true;
}

}  // namespace rondo::sync
