#include "io/outputs.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>
#include <unistd.h>

#include "io/array_file.hpp"
#include "io/decompress.hpp"
#include "io/run_files.hpp"
#include "io/table_folder.hpp"
#include "io/table_format.hpp"
#include "io/text_output.hpp"

namespace rondo::io {
namespace {

namespace fs = std::filesystem;

/// Messages use these words for each `FileKind`, in the order of that enumeration.
constexpr std::array kKindNames{"plain text",
                                "plain text or a table of results",
                                "a summary of Rondo's",
                                "a trace of Rondo's",
                                "a report of Rondo's",
                                "empty",
                                "a frozen model of Rondo's",
                                "an ONNX model of Rondo's",
                                "a table of Rondo's",
                                "a file from `ctr encode`",
                                "a transform of Rondo's",
                                "a graph file",
                                "a file of a partition",
                                "a checkpoint of Rondo's",
                                "the settings of a run",
                                "the log of a run of Rondo's"};

bool is_user_named_text(FileKind kind) { return kind <= FileKind::report; }

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_summary(const Path& path) {
  // A test's long curves come before the keys that identify it, so this reads up to 16 MiB.
  const std::string text = File::open(path).read_head(std::size_t{16} << 20U);
  return text.starts_with('{') &&
         (contains(text, "\"peak_rss_mib\"") || contains(text, "\"mpi_bus_gb_per_second\""));
}

/// Returns whether a file is in the binary format that its name says, and may hold results.
/// Parquet and NumPy files do only if Rondo wrote them, since they are as likely the user's data.
bool is_binary_table(const Path& path) {
  const File file = File::open(path);
  switch (table_format_of(path)) {
    case TableFormat::parquet: {
      const std::size_t tail = std::min<std::size_t>(file.size(), 1U << 20U);
      return file.read_head(4) == "PAR1" &&
             contains(file.read_text(file.size() - tail, tail), kParquetCreator);
    }
    case TableFormat::npy:
      return is_of_kind(path, FileKind::encoded_rows);
    case TableFormat::csv: {
      const std::unique_ptr<ByteSource> source = decompress(file);
      const std::span<const std::byte> head = source->peek();
      return source->is_compressed() && std::ranges::find(head, std::byte{0}) == head.end();
    }
    case TableFormat::lines:
      return false;
  }
  return false;
}

/// A log or a damaged checkpoint has no marker of its own. It counts as Rondo's if its folder holds
/// Rondo's settings or a readable checkpoint.
bool is_in_run_folder(const Path& path) {
  const Path folder = fs::absolute(path).parent_path();
  return is_of_kind(folder / kSettingsName, FileKind::settings) ||
         std::ranges::any_of(fs::directory_iterator(folder), [](const fs::directory_entry& entry) {
           return entry.path().filename().string().starts_with(kCheckpointPrefix) &&
                  has_format(entry.path(), kCheckpointFormat);
         });
}

/// Text under one of these names would take the place of a file that a later command needs.
void refuse_reserved_name(const Output& output) {
  const Path name = fs::weakly_canonical(output.path).filename();
  if (is_user_named_text(output.kind) &&
      (name.extension() == ".h5" || name.extension() == ".onnx" || name.extension() == ".toml" ||
       name == kTextLogName || name == kRunLogName)) {
    throw bad_input("{}: this name is for a model, a run or settings, which text would overwrite",
                    output.path.string());
  }
}

void refuse_input(const Output& output, std::span<const std::string> inputs) {
  // A model may be frozen again in place, to export it: its contents stay the same.
  if (output.kind == FileKind::model) return;
  for (const std::string& input : inputs) {
    std::error_code either_is_missing;
    if (fs::equivalent(output.path, input == "-" ? "/dev/stdin" : input, either_is_missing)) {
      throw bad_input("{}: writing it would overwrite the input {}", output.path.string(), input);
    }
    if (is_user_named_text(output.kind) && would_be_part(output.path, input)) {
      throw bad_input("{}: it would {} a part of the input {}; write it outside that folder",
                      output.path.string(), fs::exists(output.path) ? "overwrite" : "become",
                      input);
    }
  }
}

void refuse_other_kind(const Output& output) {
  const std::string name = output.path;
  if (fs::is_directory(output.path)) throw bad_input("{}: is a folder, not a file", name);
  if (!fs::exists(output.path)) return;
  if (access(name.c_str(), W_OK) != 0 && output.kind != FileKind::checkpoint) {
    throw bad_input("{}: is write-protected, so it is not replaced", name);
  }
  if (fs::is_regular_file(output.path) && fs::is_empty(output.path)) return;
  if (is_of_kind(output.path, output.kind)) return;
  throw bad_input(
      "{}: exists and is not {}, so it is not replaced; move it away, or write elsewhere", name,
      kKindNames.at(static_cast<std::size_t>(output.kind)));
}

}  // namespace

bool is_of_kind(const Path& path, FileKind kind) {
  if (!fs::is_regular_file(path)) return false;
  const std::string head = File::open(path).read_head(4096);
  switch (kind) {
    case FileKind::text:
      return head.find('\0') == std::string::npos && !is_of_kind(path, FileKind::onnx) &&
             !is_of_kind(path, FileKind::settings);
    case FileKind::table:
      return is_of_kind(path, FileKind::text) || is_binary_table(path);
    case FileKind::summary:
      return is_summary(path);
    case FileKind::trace:
      return head.starts_with("{\"traceEvents\":[\n");
    case FileKind::report:
      return head.starts_with("<!DOCTYPE html>") && contains(head, " · Rondo</title>");
    case FileKind::network:
      return false;
    case FileKind::model:
      return has_format(path, kModelFormat);
    case FileKind::onnx:  // The second field of the protobuf message is the producer's name.
      return contains(head.substr(0, 16), "\x12\x05rondo");
    case FileKind::onnx_table:
      return is_of_kind(Path(path).replace_extension(), FileKind::onnx);
    case FileKind::encoded_rows:  // Unlike Rondo, NumPy puts a comma after the shape.
      return head.starts_with("\x93NUMPY") && contains(head.substr(0, 128), ")}");
    case FileKind::transform:
      return has_format(path, kTransformFormat);
    case FileKind::graph:
      return has_format(path, kGraphFormat);
    case FileKind::partition:
      return has_format(path, kPartitionFormat) || has_format(path, kPartFormat);
    case FileKind::settings:
      return contains(head, kSettingsMark);
    case FileKind::checkpoint:
    case FileKind::run_log:
      return is_in_run_folder(path);
  }
  return false;
}

void check_outputs(std::span<const Output> outputs, std::span<const std::string> inputs) {
  std::set<Path> seen;
  std::vector<std::string> in_the_way;
  for (const Output& output : outputs) {
    // Text goes straight into a pipe or a device, and so replaces nothing.
    if (is_standard_output(output.path)) continue;
    if (is_user_named_text(output.kind) && fs::is_other(output.path)) continue;
    if (!seen.insert(fs::weakly_canonical(fs::absolute(output.path))).second) {
      throw bad_input("{}: two outputs name the same file", output.path.string());
    }
    refuse_input(output, inputs);
    refuse_reserved_name(output);
    refuse_other_kind(output);
    if (output.must_be_new && fs::exists(output.path)) in_the_way.push_back(output.path);
  }
  if (in_the_way.empty()) return;
  constexpr std::size_t most_named = 5;
  const std::size_t named = std::min(in_the_way.size(), most_named);
  throw bad_input(
      "pass --overwrite to replace {}{}, or write to another folder",
      fmt::join(std::span(in_the_way).first(named), ", "),
      named < in_the_way.size() ? fmt::format(" and {} more", in_the_way.size() - named) : "");
}

FolderLock::FolderLock(const Path& folder, std::string_view name) {
  if (!fs::exists(folder)) {
    create_folder(folder);
    created_folder_ = folder;
  }
  if (!fs::is_directory(folder)) throw bad_input("{}: is a file, not a folder", folder.string());
  const Path path = folder / fmt::format(".rondo-{}.lock", name);
  // The holder removes the file as it releases the lock, so a lock counts only if the locked file
  // is still the one at this path.
  do {
    if (!file_.emplace(File::open_or_create(path)).try_lock()) {
      throw bad_input("{}: another `{}` is writing to this folder", folder.string(), name);
    }
  } while (!file_->has_name());
  cleanup_.emplace(path);
}

FolderLock::~FolderLock() {
  cleanup_.reset();
  file_.reset();
  if (!created_folder_.empty()) rmdir(created_folder_.c_str());
}

}  // namespace rondo::io
