#include "io/table_folder.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/json.hpp"
#include "io/table_format.hpp"

namespace rondo::io {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFolderDepth = 32;
constexpr std::size_t kMaxParts = 1'000'000;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string without_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text.front() == '%' && text.size() >= 3 &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    plain += is_escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

std::optional<PartitionKey> key_of(std::string_view folder_name) {
  const std::size_t sign = folder_name.find('=');
  if (sign == 0 || sign == std::string_view::npos) return std::nullopt;
  const std::string_view value = folder_name.substr(sign + 1);
  return PartitionKey{without_escapes(folder_name.substr(0, sign)),
                      value == "__HIVE_DEFAULT_PARTITION__" ? "" : without_escapes(value)};
}

/// Whether an entry is a marker, a checksum, unfinished output or documentation, and holds no rows.
bool is_passed_over(const Path& name, bool is_folder) {
  const std::string lower = to_lower(name.string());
  if (lower.starts_with('.')) return true;
  if (lower.starts_with('_')) return !is_folder || !key_of(lower);
  if (is_folder) return false;
  return is_among(Path(lower).extension().string(), {".crc", ".md", ".metadata", ".partial"}) ||
         is_among(Path(lower).stem().string(), {"readme", "license", "licence", "manifest"}) ||
         is_among(lower, {"thumbs.db", "desktop.ini"}) || lower.ends_with("_$folder$") ||
         lower.starts_with("~$") || lower.ends_with('~');
}

/// Compares runs of digits as numbers, and all else byte by byte.
bool is_naturally_before(std::string_view a, std::string_view b) {
  const auto take_number = [](std::string_view& text) {
    std::string_view number = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(number.size());
    while (number.size() > 1 && number.front() == '0') number.remove_prefix(1);
    return std::pair(number.size(), number);
  };
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string_view x = a;
  std::string_view y = b;
  while (!x.empty() && !y.empty()) {
    if (is_digit(x.front()) && is_digit(y.front())) {
      const auto first = take_number(x);
      if (const auto second = take_number(y); first != second) return first < second;
    } else if (x.front() == y.front()) {
      x.remove_prefix(1);
      y.remove_prefix(1);
    } else {
      break;
    }
  }
  return x != y ? x < y : a < b;
}

/// Throws if a log beside the files says which of them are current. The others are stale rows.
void refuse_versioned_table(const Path& folder, const std::string& name) {
  const auto has = [&](const char* entry) {
    std::error_code unreadable;
    return fs::is_directory(folder / entry, unreadable);
  };
  const auto is_snapshot = [](const fs::directory_entry& entry) {
    return entry.path().filename().string().find(".metadata.json") != std::string::npos;
  };
  std::string_view kind;
  if (has("_delta_log")) kind = "a Delta";
  if (has(".hoodie")) kind = "a Hudi";
  if (has("metadata") &&
      std::ranges::any_of(fs::directory_iterator(folder / "metadata"), is_snapshot))
    kind = "an Iceberg";
  if (kind.empty()) return;
  throw bad_input(
      "{}: holds files of {} table, which may include deleted and outdated rows; export its "
      "current rows as plain Parquet",
      name, kind);
}

/// Returns the names of the parts that a later write has replaced. Databricks leaves them in the
/// folder until it is vacuumed, and lists them in its `_committed_` files.
std::set<std::string> replaced_parts(std::span<const fs::directory_entry> entries) {
  constexpr std::size_t most_bytes = 256U << 20U;
  std::set<std::string> names;
  for (const fs::directory_entry& entry : entries) {
    if (!entry.path().filename().string().starts_with("_committed_")) continue;
    const std::string text = File::open(entry.path()).read_head(most_bytes);
    const auto commit = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!commit.contains("removed")) continue;
    for (const auto& name : commit["removed"]) {
      if (name.is_string()) names.insert(name.get<std::string>());
    }
  }
  return names;
}

/// Walks a folder depth first.
class PartFinder {
 public:
  explicit PartFinder(const std::string& name) : name_(name) {
    // The folder may itself be one partition of a table, whose key is then a column too.
    Path folder = fs::absolute(name).lexically_normal();
    if (!folder.has_filename()) folder = folder.parent_path();
    for (; const auto key = key_of(folder.filename().string()); folder = folder.parent_path())
      keys_.insert(keys_.begin(), *key);
    refuse_versioned_table(folder, name);
    if (folder.filename() == "data") refuse_versioned_table(folder.parent_path(), name);
    walk(name, 0);
  }

  std::vector<TablePart> parts;

 private:
  void walk(const Path& folder, std::size_t depth) {
    stop::check();
    const auto [first, is_new] = visited_.emplace(fs::canonical(folder), folder);
    if (!is_new) {
      throw bad_input("{}: is the same folder as {}, through a link, so its rows would repeat",
                      folder.string(), first->second.string());
    }
    if (depth > kMaxFolderDepth)
      throw bad_input("{}: has more than {} levels of folders", name_, kMaxFolderDepth);
    if (depth > 0) refuse_versioned_table(folder, name_);
    std::vector<fs::directory_entry> entries(fs::directory_iterator{folder}, {});
    std::ranges::sort(
        entries, is_naturally_before,
        [](const fs::directory_entry& entry) -> std::string_view { return entry.path().native(); });
    const std::set<std::string> replaced = replaced_parts(entries);
    for (const fs::directory_entry& entry : entries) {
      if (!replaced.contains(entry.path().filename())) visit(entry, depth);
    }
  }

  void visit(const fs::directory_entry& entry, std::size_t depth) {
    const Path& path = entry.path();
    std::error_code is_broken_link;
    const bool is_folder = entry.is_directory(is_broken_link);
    if (is_passed_over(path.filename(), is_folder)) return;
    if (is_folder) {
      const std::optional<PartitionKey> key = key_of(path.filename().string());
      if (key) keys_.push_back(*key);
      walk(path, depth + 1);
      if (key) keys_.pop_back();
    } else if (!entry.is_regular_file(is_broken_link)) {
      throw bad_input("{}: is a broken link, a pipe or a device, and cannot be a part of {}",
                      path.string(), name_);
    } else if (entry.file_size() > 0) {
      if (parts.size() == kMaxParts)
        throw bad_input("{}: has more than {}", name_, count_of(kMaxParts, "part"));
      parts.push_back({path, keys_});
    }
  }

  std::string name_;
  std::vector<PartitionKey> keys_;
  std::map<Path, Path> visited_;  // From a folder's real path to the one that led to it.
};

/// Returns a part's extension, apart from that of its compression. A number or a date is none.
std::string kind_of_part(const Path& path) {
  const std::string extension = to_lower(without_compression(path).extension().string());
  if (is_among(extension, {".snappy", ".deflate", ".lzo", ".lzo_deflate"})) {
    throw bad_input("{}: is in one of Hadoop's own compressions; write Parquet, or use gzip",
                    path.string());
  }
  return extension.size() > 1 && extension[1] >= 'a' && extension[1] <= 'z' ? extension : "";
}

/// Returns the word for a split in a path such as data/train-00001.parquet. A level such as
/// split=train does not count, since it becomes a column.
std::string split_of_part(const Path& relative) {
  for (const Path& level : relative) {
    if (key_of(level.string())) continue;
    std::string words = to_lower(level.string());
    std::ranges::replace_if(
        words, [](char c) { return c < 'a' || c > 'z'; }, ' ');
    for (const std::string_view word : split_at(words, " ")) {
      if (is_among(word, {"train", "training", "val", "valid", "validation", "test", "testing"}))
        return std::string(word);
    }
  }
  return "";
}

void require_one_table(const std::string& name, std::span<const TablePart> parts) {
  const auto shown = [&](const TablePart& part) {
    return Path(part.path.substr(name.size())).relative_path().string();
  };
  const auto refuse = [&](const TablePart& a, const TablePart& b, std::string_view cause) {
    throw bad_input("{}: is not one table, since {} and {} {}; name the files to read", name,
                    shown(a), shown(b), cause);
  };
  const TablePart& first = parts.front();
  std::map<Path, const TablePart*> seen;
  for (const TablePart& part : parts) {
    const std::string kind = kind_of_part(part.path);
    if (is_among(kind, {".h5", ".toml"})) {
      throw bad_input("{}: is not one table, since it holds {}; name the files to read", name,
                      shown(part));
    }
  }
  for (const TablePart& part : parts) {
    if (split_of_part(shown(part)) != split_of_part(shown(first)))
      refuse(first, part, "are named for different splits");
    if (kind_of_part(part.path) != kind_of_part(first.path))
      refuse(first, part, "are different kinds of file");
    if (!std::ranges::equal(part.keys, first.keys, {}, &PartitionKey::name, &PartitionKey::name))
      refuse(first, part, "lie under different key=value levels");
    const auto [twin, is_new] = seen.emplace(without_compression(part.path), &part);
    if (!is_new) refuse(*twin->second, part, "are copies of one part");
  }
}

std::vector<TablePart> parts_in(const std::string& folder) try {
  std::vector<TablePart> parts = PartFinder(folder).parts;
  if (parts.empty()) throw bad_input("{}: the folder holds no part of a table", folder);
  require_one_table(folder, parts);
  return parts;
} catch (const fs::filesystem_error& error) {
  throw bad_input("{}: cannot list: {}", error.path1().empty() ? folder : error.path1().string(),
                  error.code().message());
}

}  // namespace

std::vector<TablePart> list_parts(const std::string& path) {
  std::error_code is_missing;
  if (!fs::is_directory(path, is_missing)) return {{path}};
  std::vector<TablePart> parts = parts_in(path);
  if (fs::exists(Path(path) / "_temporary") && !fs::exists(Path(path) / "_SUCCESS"))
    log::warning("{}: has _temporary but no _SUCCESS, so the job that writes it has not finished",
                 path);
  return parts;
}

bool is_blank_part(const File& file) {
  return file.size() <= 8 &&
         file.read_head(8).find_first_not_of("\xEF\xBB\xBF\"\r\n") == std::string::npos;
}

bool would_be_part(const Path& path, const std::string& folder) {
  std::error_code is_missing;
  if (!fs::is_directory(folder, is_missing)) return false;
  std::vector<TablePart> parts;
  try {
    parts = parts_in(folder);
  } catch (const Error&) {
    return false;  // It is another kind of folder, such as a run's.
  }
  // A part may be a link to a file elsewhere.
  const auto is_same = [&](const TablePart& part) {
    return fs::equivalent(part.path, path, is_missing);
  };
  if (fs::exists(path) && std::ranges::any_of(parts, is_same)) return true;
  const Path inside =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::canonical(folder));
  const auto is_hidden = [](const Path& level) { return is_passed_over(level, true); };
  return !is_passed_over(inside.filename(), false) &&
         std::ranges::none_of(inside.parent_path(), is_hidden);  // ".." is hidden too.
}

}  // namespace rondo::io
