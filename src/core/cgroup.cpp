#include "core/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <sys/stat.h>

namespace rondo::cgroup {
namespace {

using Path = std::filesystem::path;

/// Returns whether a comma-separated list, such as "rw,cpu,cpuacct", contains the word.
bool lists(const std::string& list, const std::string& word) {
  return ("," + list + ",").find("," + word + ",") != std::string::npos;
}

/// Undoes the octal escapes of /proc/self/mountinfo, in which a space is \040.
std::string unescape(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at)
    text.replace(at, 4, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
  return text;
}

/// The cgroup that this process belongs to, in the hierarchy of one controller.
struct Membership {
  bool is_version_1 = false;
  Path group;
};

Membership find_membership(const Path& root, const std::string& controller) {
  Membership unified;
  std::ifstream file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    if (lists(controllers, controller)) return {true, group};
    if (controllers.empty()) unified.group = group;
  }
  return unified;
}

/// Returns the folders of the process's own cgroup and of all its mounted ancestors, top first.
std::vector<Path> find_folders(const Path& root, const std::string& controller) {
  const Membership membership = find_membership(root, controller);
  std::vector<Path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string top;  // A container mounts only the part of the hierarchy below this cgroup.
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> top >> mount_point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    const bool is_wanted = membership.is_version_1 ? type == "cgroup" && lists(options, controller)
                                                   : type == "cgroup2";
    if (!is_wanted) continue;
    const Path below = membership.group.lexically_relative(unescape(top));
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / Path(unescape(mount_point)).relative_path());
    for (const Path& name : below) folders.push_back(folders.back() / name);
  }
  return folders;
}

/// Returns a file's number, or 0 if the file is missing or says "max".
double number_in(const Path& path) {
  double number = 0;
  std::ifstream(path) >> number;
  return number;
}

/// Returns the limit in memory.stat (cgroup v1), which also covers ancestors that a container
/// cannot see.
double inherited_memory_limit(const Path& folder) {
  std::ifstream statistics(folder / "memory.stat");
  double bytes = 0;
  for (std::string word; bytes == 0 && statistics >> word;) {
    if (word == "hierarchical_memory_limit") statistics >> bytes;
  }
  return bytes;
}

/// Replaces `tightest` if `amount` is a limit, and a lower one. Of equal limits the first stays,
/// which is the ancestor's, and so the one that more processes share.
void tighten(std::optional<Limit>& tightest, double amount, const Path& folder) {
  // For "no limit", version 1 has a quota of -1, and a number of bytes just under 2^63.
  if (amount <= 0 || amount >= 0x1p62 || (tightest && tightest->amount <= amount)) return;
  struct stat status {};
  stat(folder.c_str(), &status);
  tightest = Limit{amount, status.st_ino};
}

}  // namespace

std::optional<Limit> memory_limit(const Path& root) {
  std::optional<Limit> tightest;
  for (const Path& folder : find_folders(root, "memory")) {
    tighten(tightest, number_in(folder / "memory.max"), folder);
    tighten(tightest, number_in(folder / "memory.limit_in_bytes"), folder);
    tighten(tightest, inherited_memory_limit(folder), folder);
  }
  return tightest;
}

std::optional<Limit> cpu_limit(const Path& root) {
  std::optional<Limit> tightest;
  for (const Path& folder : find_folders(root, "cpu")) {
    double quota = number_in(folder / "cpu.cfs_quota_us");
    double period = number_in(folder / "cpu.cfs_period_us");
    if (period == 0) std::ifstream(folder / "cpu.max") >> quota >> period;
    if (period > 0) tighten(tightest, quota / period, folder);
  }
  return tightest;
}

}  // namespace rondo::cgroup
