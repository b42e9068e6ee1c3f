#include "ctr/data/input_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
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

/// Fills in the placeholders of a path. `{host}` is the host's name if there is such a file, and
/// otherwise its number.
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

/// Collective. Opens one file. If it is compressed or a pipe, the first of `sharers` unpacks it
/// into a scratch file that all of them hold open. That file is unlinked while it is still empty,
/// so a crash leaves nothing behind.
table::InputFile open_file(const comm::Sites& sites, const comm::Communicator& sharers,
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
  throw bad_input(
      "{}: with {}, {} would not be read; run on more of them, or list all the files by name",
      pattern, count_of(count, unit), next);
}

/// Collective over `world`. Throws unless the `readers` that share a file all see the same bytes,
/// since rows would otherwise be lost unnoticed. On a shared file system this reads nothing.
/// Separate copies are each hashed once, by their own ranks.
void require_same_contents(const comm::Communicator& world, const comm::Communicator& readers,
                           const table::InputFile& input) {
  const io::File& file = input.file;
  constexpr std::size_t block_bytes = 1U << 20U;
  const std::vector<std::uint64_t> copies = comm::all_gather(readers, file.identity());
  const std::uint64_t own_copy = copies[readers.rank()];
  const auto sharers = static_cast<std::size_t>(std::ranges::count(copies, own_copy));
  const std::size_t place = std::count(copies.begin(), copies.begin() + readers.rank(), own_copy);

  std::uint64_t part = 0;
  comm::together(world, [&] {
    if (sharers == copies.size()) return;
    const std::size_t size = file.size();
    for (std::size_t at = place * block_bytes; at < size; at += sharers * block_bytes) {
      stop::check();
      part += hash_text(file.read_text(at, std::min(block_bytes, size - at)), at);
    }
  });
  const std::vector<std::uint64_t> parts = comm::all_gather(readers, part);
  const auto digest_of = [&](std::uint64_t copy) {
    std::uint64_t digest = 0;
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      if (copies[rank] == copy) digest += parts[rank];
    }
    return digest;
  };
  comm::together(world, [&] {
    if (digest_of(own_copy) == digest_of(copies.front())) return;
    throw bad_input(
        "{}: rank {} on {} sees another file under this name; if each host has its own part of the "
        "data, pass --per-host-files",
        input.name, world.rank(), machine::host_name());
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
    input.files.back().file.write(0, std::as_bytes(std::span(text)));
  });
  return input;
}

}  // namespace rondo::ctr
