// What `--wan auto` chooses: the shortest interval, and then the finest codec, with which an
// exchange lands before the next is due, and leaves most of the link to others.
#include <cmath>

#include "methods.hpp"

namespace rondo::sync {
namespace {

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

}  // namespace rondo::sync
