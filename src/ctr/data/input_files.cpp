#include "ctr/data/input_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "ctr/data/copies.hpp"
#include "io/unpack.hpp"

namespace rondo::ctr {
namespace {

enum class Scope { job, site, host, rank };

Scope scope_of(const std::string& path, const FileOptions& options) {
  if (path.find("{rank}") != std::string::npos) return Scope::rank;
  if (options.per_host || path.find("{host}") != std::string::npos) return Scope::host;
  return options.per_site || path.find("{site}") != std::string::npos ? Scope::site : Scope::job;
}

std::string at_site(const comm::Sites& sites, const std::string& pattern) {
  return replace_all(pattern, "{site}", sites.names[sites.index]);
}

/// `{host}` is the host's name if there is such a file, and otherwise its number.
std::string resolve(const comm::Sites& sites, const std::string& pattern) {
  if (pattern == "-") return "/dev/stdin";
  const comm::Cluster& job = sites.job;
  const std::string path =
      replace_all(at_site(sites, pattern), "{rank}", std::to_string(job.world.rank()));
  std::string by_name = replace_all(path, "{host}", machine::host_name());
  std::string by_number = replace_all(path, "{host}", std::to_string(job.host_index));
  if (by_name == path || job.ranks_per_host > 0) return by_number;
  if (std::filesystem::exists(by_name)) return by_name;
  if (std::filesystem::exists(by_number)) return by_number;
  throw bad_input("{}: there is neither {} nor {}", pattern, by_name, by_number);
}

/// Collective. A file that needs it is unpacked by the first of `sharers` into a scratch file that
/// all of them hold open. That loses its name while it is still empty, so a crash leaves nothing
/// behind.
InputFile open_file(const comm::Sites& sites, const comm::Communicator& sharers,
                    const std::string& pattern, const FileOptions& options) {
  const comm::Cluster& cluster = sites.here;
  std::string name;
  std::optional<io::File> text;
  std::optional<io::File> packed;
  std::optional<io::ScratchName> scratch;
  comm::together(cluster.world, [&] {
    name = resolve(sites, pattern);
    if (!sharers.is_root()) return;
    text = io::File::open(name);
    if (!io::needs_unpacking(*text)) return;
    scratch.emplace(options.scratch_folder());
    packed = std::exchange(text, io::File::open_to_update(scratch->path()));
  });
  std::string path = text ? text->path().string() : "";
  comm::broadcast_all(sharers, path);
  comm::together(cluster.world, [&] {
    if (!text) text = io::File::open(path);
  });
  scratch.reset();
  comm::together(cluster.world, [&] {
    if (!packed) return;
    log::info("unpacking {} into {}", name, options.scratch_folder().string());
    if (io::unpack(*packed, "train.txt", *text)) log::info("took train.txt from that archive");
  });
  return {name, std::move(text).value()};
}

/// With fewer ranks, hosts or sites than numbered files, some rows would never be read.
void refuse_unread_files(const comm::Sites& sites, const std::string& pattern, Scope scope) {
  const char* const unit = scope == Scope::rank ? "rank" : scope == Scope::host ? "host" : "site";
  const std::size_t count = scope == Scope::rank   ? sites.job.world.size()
                            : scope == Scope::host ? sites.job.hosts
                                                   : sites.count();
  const std::string next = replace_all(pattern, fmt::format("{{{}}}", unit), std::to_string(count));
  const bool is_a_sites_own =
      scope == Scope::site && std::ranges::count(sites.names, std::to_string(count)) > 0;
  if (next == pattern || is_a_sites_own || !std::filesystem::exists(at_site(sites, next))) return;
  throw bad_input("{}: with {}, {} would not be read; use more, or list all the files by name",
                  pattern, count_of(count, unit), next);
}

/// Ranks that split one file must see the same one, or rows would be lost unnoticed.
void require_same_contents(const comm::Communicator& world, const comm::Communicator& readers,
                           const InputFile& file) {
  const bool is_same = matches_first_copy(world, readers, file.text);
  comm::together(world, [&] {
    if (is_same) return;
    throw bad_input(
        "{}: rank {} on {} sees another file under this name; if each host has its own part of the "
        "data, pass --per-host-files",
        file.name, world.rank(), machine::host_name());
  });
}

}  // namespace

io::Path FileOptions::scratch_folder() const {
  if (!scratch_dir.empty()) return scratch_dir;
  const char* variable = std::getenv("TMPDIR");
  return variable != nullptr && *variable != '\0' ? variable : "/tmp";
}

bool InputFiles::is_shared(const std::string& path) { return scope_of(path, {}) == Scope::job; }

InputFiles InputFiles::open(const comm::Sites& sites, const std::vector<std::string>& paths,
                            const FileOptions& options) {
  const comm::Cluster& cluster = sites.here;
  const Scope scope = scope_of(paths.front(), options);
  for (const std::string& path : paths) {
    if (scope_of(path, options) == scope) continue;
    throw bad_input("{} and {}: shared, per-site, per-host and per-rank files cannot be mixed",
                    paths.front(), path);
  }
  if (scope == Scope::rank && options.per_host) {
    throw bad_input("--per-host-files has no effect with {{rank}} in the paths");
  }
  comm::together(cluster.world, [&] {
    for (const std::string& path : paths) refuse_unread_files(sites, path, scope);
  });
  InputFiles input{scope <= Scope::site ? cluster.world : cluster.host, {}, scope == Scope::job};
  if (scope == Scope::rank) input.readers = cluster.world.split(cluster.world.rank());
  const comm::Communicator& sharers = scope == Scope::rank ? input.readers : cluster.host;
  for (const std::string& path : paths) {
    input.files.push_back(open_file(sites, sharers, path, options));
    require_same_contents(cluster.world, input.readers, input.files.back());
  }
  return input;
}

InputFiles InputFiles::of_text(const comm::Cluster& cluster, std::string name,
                               std::string_view text, const FileOptions& options) {
  InputFiles input{cluster.world, {}};
  comm::together(cluster.world, [&] {
    input.files.push_back({std::move(name), io::File::scratch(options.scratch_folder())});
    input.files.back().text.write(0, std::as_bytes(std::span(text)));
  });
  return input;
}

}  // namespace rondo::ctr
