#include "sync/sites/choice.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"

namespace rondo::sync {
namespace {

/// Exchanges may use this fraction of the link's bandwidth.
constexpr double kShareOfLink = 0.015;
constexpr std::size_t kLongestInterval = 1024;
/// These are the codecs and their top shares, from the most precise on.
constexpr std::array<std::pair<const char*, double>, 4> kCodecs{
    {{"bf16", 0.1}, {"int8", 0.1}, {"topk", 0.1}, {"topk", 0.03}}};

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

/// Estimates the time until a round has ended. After a pause, TCP goes through its slow start
/// again: it sends ten packets, and doubles that with each round trip.
double flight_seconds(const LinkSpeed& link, double bytes) {
  constexpr double first_burst = 14'000;
  return link.hops * (link.latency * (1 + 2 * std::log2(1 + bytes / first_burst)) +
                      bytes / link.bytes_per_second);
}

}  // namespace

void choose_for(const LinkSpeed& link, const StepProfile& step, LinkOptions& options) {
  options.is_automatic = false;
  for (options.interval = LinkTuner::kTimedSteps;; options.interval *= 2) {
    const double seconds = static_cast<double>(options.interval) * step.seconds;
    for (const auto& [name, top_share] : kCodecs) {
      options.codec = name;
      options.top_share = top_share;
      const double bytes = message_bytes(step, codec_named(name), options);
      const double flight = flight_seconds(link, bytes);
      options.overlap = flight < seconds / 4 ? options.interval / 2 : options.interval;
      if (bytes <= kShareOfLink * seconds * link.bytes_per_second && flight <= seconds) return;
    }
    if (options.interval == kLongestInterval) return;
  }
}

void LinkTuner::measure(Link& link) {
  speed_ = link.measure();
  watch_ = {};
}

Figures LinkTuner::figures(const comm::Communicator& site, Link& link) {
  if (!speed_) measure(link);
  const LinkSpeed speed = speed_.value();
  // A site that has missed all of these steps has no time to give.
  if (step_seconds_.empty()) step_seconds_.push_back(0);
  std::ranges::sort(step_seconds_);
  const auto row_values = static_cast<double>(comm::sum(site, row_values_));
  return {.maxima = {{"step", step_seconds_[step_seconds_.size() / 2]},
                     {"row values", row_values / static_cast<double>(step_seconds_.size())},
                     {"latency", speed.latency},
                     {"seconds a byte", 1 / speed.bytes_per_second},
                     {"hops", speed.hops}}};
}

void LinkTuner::choose(const Figures& figures, std::size_t dense_values, LinkOptions& options) {
  const std::map<std::string, double>& slowest = figures.maxima;
  const LinkSpeed speed{slowest.at("latency"), 1 / slowest.at("seconds a byte"),
                        slowest.at("hops")};
  choose_for(speed,
             {slowest.at("step"), static_cast<double>(dense_values), slowest.at("row values")},
             options);
  log::info(
      "the link carries {:.0f} Mbit/s with a round trip of {:.0f} ms, and a step takes {:.1f} ms; "
      "choosing {}",
      8e-6 * speed.bytes_per_second, 2e3 * speed.latency, 1e3 * slowest.at("step"),
      options.describe());
}

}  // namespace rondo::sync
