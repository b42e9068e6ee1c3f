#include "ctr/data/input_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/unpack.hpp"
#include "table/sources/frame.hpp"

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

/// Opens a plain file. Only a command's first files keep their descriptors, since a folder may have
/// more parts than a process may hold open.
io::File open_plain(const std::string& path, std::size_t files_before) {
  constexpr std::size_t most_held = 32;
  io::File file = io::File::open(path);
  if (files_before >= most_held && file.is_regular()) file.release_descriptor();
  return file;
}

/// Where a part that was compressed, or a pipe, lies in the scratch file.
struct Unpacked {
  std::size_t part = 0;
  Range bytes{};
};

/// Unpacks a file onto the end of the scratch file, and returns where it lies there.
Range append_unpacked(const io::File& file, const io::File& scratch) {
  const std::size_t begin = scratch.size();
  if (io::unpack(file, "train.txt", scratch)) log::info("took train.txt from that archive");
  return {begin, scratch.size()};
}

/// Collective over `world`. Opens the parts. The first of `sharers` unpacks those that are
/// compressed or pipes into one scratch file, which all of them hold open. That file is unlinked
/// while it is still empty, so a crash leaves nothing behind.
std::vector<table::InputFile> open_parts(const comm::Communicator& world,
                                         const comm::Communicator& sharers, const std::string& name,
                                         std::span<const io::TablePart> parts,
                                         std::size_t files_before, const FileOptions& options) {
  std::vector<std::optional<io::File>> files(parts.size());
  std::vector<Unpacked> unpacked;
  std::optional<io::ScratchName> scratch_name;
  comm::together(world, [&] {
    if (!sharers.is_root()) return;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (io::needs_unpacking(files[i].emplace(open_plain(parts[i].path, files_before + i))))
        unpacked.push_back({i});
    }
    if (!unpacked.empty()) scratch_name.emplace(options.scratch_folder());
  });
  std::string path = scratch_name ? scratch_name->path().string() : "";
  comm::broadcast_all(sharers, path);
  std::shared_ptr<const io::File> scratch;
  comm::together(world, [&] {
    if (!path.empty()) scratch = std::make_shared<io::File>(io::File::open_to_update(path));
  });
  scratch_name.reset();
  comm::together(world, [&] {
    if (!unpacked.empty())
      log::info("unpacking {} into {}", name, options.scratch_folder().string());
    for (auto& [part, bytes] : unpacked) bytes = append_unpacked(files[part].value(), *scratch);
  });
  comm::broadcast_all(sharers, unpacked);

  std::vector<table::InputFile> inputs;
  comm::together(world, [&] {
    for (const auto& [part, bytes] : unpacked) files[part] = io::File::slice(scratch, bytes);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      io::File file = files[i] ? std::move(*files[i]) : open_plain(parts[i].path, files_before + i);
      const bool is_part = parts[i].path != name;
      if (is_part && io::is_blank_part(file)) continue;
      inputs.push_back({parts[i].path, std::move(file), is_part, parts[i].keys});
    }
    if (inputs.empty()) throw bad_input("{}: all the parts in this folder are empty", name);
  });
  return inputs;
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

Error other_contents(const comm::Communicator& world, const std::string& name) {
  return bad_input(
      "{}: rank {} on {} sees another {} under this name; if each host has its own part of the "
      "data, pass --per-host-files",
      name, world.rank(), machine::host_name(),
      std::filesystem::is_directory(name) ? "folder" : "file");
}

/// Collective over `world`. Throws unless the `readers` of a folder all list the same parts.
void require_same_parts(const comm::Communicator& world, const comm::Communicator& readers,
                        const std::string& name, std::span<const io::TablePart> parts) {
  std::uint64_t digest = 0;
  for (const io::TablePart& part : parts) digest = hash_text(part.path.substr(name.size()), digest);
  comm::require_same(world, readers, digest, [&] { return other_contents(world, name); });
}

/// Collective over `world`. Throws unless the `readers` that share these files all see the same
/// bytes, since rows would otherwise be lost unnoticed. On a shared file system this reads nothing.
/// Separate copies are each hashed once, by their own ranks.
void require_same_contents(const comm::Communicator& world, const comm::Communicator& readers,
                           const std::string& name, std::span<const table::InputFile> inputs) {
  constexpr std::size_t block_bytes = 1U << 20U;
  std::uint64_t identity = 0;
  for (const table::InputFile& input : inputs) identity = 31 * identity + input.file.identity();
  const std::vector<std::uint64_t> copies = comm::all_gather(readers, identity);
  const std::uint64_t own_copy = copies[readers.rank()];
  const auto sharers = static_cast<std::size_t>(std::ranges::count(copies, own_copy));
  const std::size_t place = std::count(copies.begin(), copies.begin() + readers.rank(), own_copy);

  std::uint64_t part = 0;
  comm::together(world, [&] {
    if (sharers == copies.size()) return;
    std::size_t block = 0;
    for (const table::InputFile& input : inputs) {
      const std::size_t size = input.file.size();
      for (std::size_t at = 0; at < size; at += block_bytes, ++block) {
        if (block % sharers != place) continue;
        stop::check();
        part += hash_text(input.file.read_text(at, std::min(block_bytes, size - at)), block);
      }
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
    if (digest_of(own_copy) != digest_of(copies.front())) throw other_contents(world, name);
  });
}

/// Collective over `world`. Throws unless the `readers` all have the same rows in this frame.
void require_same_frame(const comm::Communicator& world, const comm::Communicator& readers,
                        const table::InputFile& input) {
  std::uint64_t digest = 0;
  comm::together(world, [&] { digest = readers.size() > 1 ? input.frame->digest() : 0; });
  comm::require_same(world, readers, digest, [&] {
    return bad_input(
        "{}: rank {} has other rows, or another order, than the first rank; if each rank has its "
        "own part of the data, pass per_rank=True",
        input.name, world.rank());
  });
}

}  // namespace

io::Path FileOptions::scratch_folder() const {
  if (!scratch_dir.empty()) return scratch_dir;
  const char* variable = std::getenv("TMPDIR");
  if (variable != nullptr && *variable != '\0') return variable;
  // Scratch files may be as large as the input, so they should not take memory.
  const auto is_in_memory = [](const char* folder) {
    struct statfs system {};
    return statfs(folder, &system) == 0 && system.f_type == TMPFS_MAGIC;
  };
  const bool has_disk = access("/var/tmp", W_OK) == 0 && !is_in_memory("/var/tmp");
  return is_in_memory("/tmp") && has_disk ? "/var/tmp" : "/tmp";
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
  InputFiles input{scope <= Scope::site ? cluster.world : cluster.host,
                   {},
                   scope == Scope::job && !sites.are_separate_jobs};
  if (scope == Scope::rank) input.readers = cluster.world.split(cluster.world.rank());
  const comm::Communicator& sharers = scope == Scope::rank ? input.readers : cluster.host;
  for (const std::string& path : paths) {
    std::string name;
    comm::together(cluster.world, [&] { name = resolve(sites, path); });
    std::optional<table::InputFile> frame = table::find_frame(name);
    if (frame) {
      require_same_frame(cluster.world, input.readers, *frame);
      input.files.push_back(std::move(*frame));
      continue;
    }
    std::vector<io::TablePart> parts;
    comm::together(cluster.world, [&] { parts = io::list_parts(name); });
    require_same_parts(cluster.world, input.readers, name, parts);
    std::vector<table::InputFile> files =
        open_parts(cluster.world, sharers, name, parts, input.files.size(), options);
    require_same_contents(cluster.world, input.readers, name, files);
    std::ranges::move(files, std::back_inserter(input.files));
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
