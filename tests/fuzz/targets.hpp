// Fuzz targets (docs/install.md). Each hands an input to the code that users' files reach, which
// may accept it or refuse it as bad input. Anything else is a fault.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "comm/cluster.hpp"
#include "support/helpers.hpp"

namespace rondo::fuzz {

struct Target {
  std::string_view name;  ///< It is also the name of its folder of seeds.
  void (*run)(std::string_view input);
  /// Mutates an input whose format is such that changing random bytes would achieve little.
  std::string (*mutate)(std::string_view input, test::Dice& dice) = nullptr;
};

std::span<const Target> targets();

// These are defined in parsers.cpp.
void run_clicks(std::string_view input);
void run_tables(std::string_view input);
void run_arrays(std::string_view input);
void run_networks(std::string_view input);
void run_logs(std::string_view input);

// These are defined in messages.cpp.
void run_messages(std::string_view input);
void run_hub(std::string_view input);

// These are defined in stored_files.cpp.
void run_stored(std::string_view input);
std::string mutate_stored(std::string_view input, test::Dice& dice);

/// Returns a cluster that consists of this process only.
const comm::Cluster& cluster();

/// Returns whether `work` accepted its input. It aborts if `work` throws for any reason but bad
/// input.
bool accepts(const std::function<void()>& work);

/// Splits one fuzzer input into files and flags. A line "==> NAME" starts a file, and "==> --FLAG"
/// a flag's value. What precedes them all is the file "input".
class Bundle {
 public:
  explicit Bundle(std::string_view input);

  const io::Path& folder() const { return folder_.path(); }
  io::Path operator/(std::string_view name) const { return folder() / name; }
  bool has(const std::string& name) const { return parts_.contains(name); }
  /// Returns the text of a file or flag, or an empty string if the input has none of that name.
  std::string text(const std::string& name) const { return has(name) ? parts_.at(name) : ""; }
  std::vector<std::string> list(const std::string& name) const;

 private:
  test::TempFolder folder_;
  std::map<std::string, std::string> parts_;
};

}  // namespace rondo::fuzz
