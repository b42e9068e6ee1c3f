#include "targets.hpp"

#include <array>
#include <fstream>

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::fuzz {
namespace {

/// Returns whether a file of this name would lie inside its folder.
bool is_harmless(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-/").find(c) != std::string_view::npos;
  };
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name.front())) != 0 &&
         name.find("..") == std::string_view::npos && std::ranges::all_of(name, is_plain);
}

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array all{
      Target{"clicks", run_clicks},     Target{"tables", run_tables},
      Target{"arrays", run_arrays},     Target{"logs", run_logs},
      Target{"networks", run_networks}, Target{"messages", run_messages},
      Target{"hub", run_hub},           Target{"stored", run_stored, mutate_stored}};
  return all;
}

const comm::Cluster& cluster() {
  static const comm::Cluster alone =
      comm::Cluster::join(comm::Communicator::alone(), {.threads = 1});
  return alone;
}

bool accepts(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& exception) {
    // The exit code decides, since collective code turns any other exception into an `Error` too. A
    // failure is legitimate only if the input's weights have made the loss diverge.
    const std::string_view message = exception.what();
    const auto has = [&](const char* words) { return message.find(words) != std::string::npos; };
    log::info("refused: {}", message);
    if (as_error(exception).code() == ExitCode::bad_input || has("not finite") || has("diverged"))
      return false;
    log::from_any_rank(fmt::format("fault: not reported as bad input: {}", message));
    std::abort();
  }
}

Bundle::Bundle(std::string_view input) {
  const std::string whole = fmt::format("input\n{}", input);
  for (const std::string_view part : split_at(whole, "\n==> ")) {
    const std::size_t end = std::min(part.find('\n'), part.size());
    parts_[std::string(part.substr(0, end))] = part.substr(std::min(end + 1, part.size()));
  }
  for (const auto& [name, text] : parts_) {
    if (!is_harmless(name)) continue;
    std::error_code ignored;
    create_directories((folder() / name).parent_path(), ignored);
    std::ofstream(folder() / name) << text;
  }
}

std::vector<std::string> Bundle::list(const std::string& name) const {
  if (!has(name)) return {};
  const auto items = split_at(parts_.at(name), ",");
  return {items.begin(), items.end()};
}

}  // namespace rondo::fuzz
