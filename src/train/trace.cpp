#include "train/trace.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/timeline.hpp"
#include "io/json.hpp"
#include "io/text_output.hpp"

namespace rondo::train {
namespace {

/// This many spans over all ranks make about 150 MB of text, which a browser still opens.
constexpr std::size_t kMostSpans = 2'000'000;

std::size_t most_spans(const comm::Communicator& comm) {
  return std::max<std::size_t>(kMostSpans / comm.size(), 1000);
}

/// Returns the events of one rank as JSON text. A viewer shows each rank as a process.
std::string events_of(int rank, std::vector<timeline::Span> spans, double origin) {
  // A viewer nests spans that begin together in the order in which it meets them.
  std::ranges::sort(spans, {}, [](const auto& span) { return std::pair(span.begin, -span.end); });
  const nlohmann::json name{
      {"name", "process_name"},
      {"ph", "M"},
      {"pid", rank + 1},
      {"args", {{"name", fmt::format("rank {} on {}", rank, machine::host_name())}}}};
  std::string text = (rank == 0 ? "" : ",\n") +
                     name.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // Times are whole microseconds, so that rounding cannot make neighbours overlap.
  const auto microseconds = [&](double time) { return std::llround((time - origin) * 1e6); };
  for (const timeline::Span& span : spans) {
    fmt::format_to(std::back_inserter(text),
                   ",\n"
                   R"({{"name":"{0}","ph":"X","pid":{1},"tid":{1},"ts":{2},"dur":{3}}})",
                   span.name, rank + 1, microseconds(span.begin),
                   microseconds(span.end) - microseconds(span.begin));
  }
  return text;
}

}  // namespace

double start_trace(const comm::Communicator& comm) {
  comm.barrier();  // The first barrier may be slow, because it has to set up connections.
  comm.barrier();
  const double origin = timeline::now();
  timeline::start_recording(most_spans(comm));
  return origin;
}

void write_trace(const comm::Communicator& comm, double origin, const io::Path& path) {
  std::vector<timeline::Span> spans = timeline::stop_recording();
  if (comm::max(comm, spans.size() >= most_spans(comm) ? 1 : 0) > 0) {
    log::warning("the trace holds only the first {} spans of a rank",
                 fmt::group_digits(most_spans(comm)));
  }
  std::optional<io::TextOutput> file;
  comm::on_root(comm, [&] { file.emplace(path).write("{\"traceEvents\":[\n"); });
  comm::stream_to_root(comm, events_of(comm.rank(), std::move(spans), origin),
                       [&](std::string_view text) { file.value().write(text); });
  comm::on_root(comm, [&] {
    file.value().write("\n]}\n");
    file.value().commit();
  });
}

}  // namespace rondo::train
