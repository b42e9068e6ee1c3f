#include "ctr/data/schema_choice.hpp"

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "io/text_output.hpp"
#include "table/proposal/proposal.hpp"

namespace rondo::ctr {
namespace {

/// Returns the line that ends a proposal. Its length does not depend on the text.
std::string digest_line(std::string_view text) {
  return fmt::format("# This digest tells Rondo whether the file has been edited: {:016x}\n",
                     hash_text(text));
}

bool is_unedited(std::string_view text) {
  const std::size_t length = digest_line("").size();
  return text.size() > length && text.ends_with(digest_line(text.substr(0, text.size() - length)));
}

/// Returns the start of what may be a schema file, or empty text if it is no plain file.
std::string schema_at(const io::Path& path) {
  return is_regular_file(path) ? io::File::open(path).read_head(table::kMaxSchemaBytes + 1) : "";
}

bool is_taken(const io::Path& path) { return exists(symlink_status(path)); }

/// Returns the first of schema.toml, schema-1.toml and so on that is `usable`.
io::Path first_schema_path(const io::Path& folder,
                           const std::function<bool(const io::Path&)>& usable) {
  io::Path path = folder / kSchemaName;
  for (int n = 1; !usable(path); ++n) path = folder / fmt::format("schema-{}.toml", n);
  return path;
}

/// Collective over all sites. Returns the labels in samples of the rows of all sites but
/// `proposer`.
table::LabelCells labels_of_others(const comm::Sites& sites, std::size_t proposer,
                                   const InputFiles& input, const SchemaOptions& options) {
  table::LabelCells own;
  comm::on_root(sites.here.world, [&] {
    try {
      if (sites.index != proposer)
        own = table::count_label_cells(table::Sample(input.files), options.label_columns);
    } catch (const Error& error) {
      // The proposer may yet find the label, and any fault in these rows shows when they are read.
      if (error.code() != ExitCode::bad_input) throw;
    }
  });
  table::LabelCells all;
  for (const table::LabelCells& site :
       sites.gather({.name = "the labels' classes", .is_needed_on_resume = false}, own)) {
    for (const auto& [column, counts] : site) {
      for (const auto& [cell, count] : counts) all[column][cell] += count;
    }
  }
  return all;
}

/// Collective over all sites. Returns the same proposal on all ranks.
std::string propose_for_all(const comm::Sites& sites, const InputFiles& input,
                            const SchemaOptions& options, const ReadOptions& read) {
  const bool has_rows_elsewhere = sites.count() > 1 && !input.is_at_all_sites;
  std::size_t bytes = 0;
  for (const table::InputFile& file : input.files) bytes += file.size();
  const std::vector<std::size_t> sizes =
      sites.gather({.name = "the size of the rows", .is_needed_on_resume = false},
                   has_rows_elsewhere ? bytes : 0);
  const std::size_t proposer = std::ranges::max_element(sizes) - sizes.begin();
  const table::LabelCells elsewhere =
      has_rows_elsewhere ? labels_of_others(sites, proposer, input, options) : table::LabelCells();
  std::string text;
  comm::together(sites.job.world, [&] {
    if (sites.index != proposer || !sites.here.world.is_root()) return;
    text = table::propose_schema(input.files, {.label_columns = options.label_columns,
                                               .ignored_columns = read.layout.ignored_columns,
                                               .missing_values = read.missing_values,
                                               .min_count = options.min_count,
                                               .encoding = options.number_rule,
                                               .kept_columns = options.kept_columns,
                                               .objectives = options.objectives,
                                               .histories = options.histories,
                                               .has_rows_elsewhere = has_rows_elsewhere,
                                               .labels_elsewhere = elsewhere});
    text += digest_line(text);
  });
  comm::broadcast_all(sites.here.world, text);
  if (sites.index != proposer)
    log::info("site {} proposes the schema, from its own rows", sites.names[proposer]);
  return sites.gather({.name = "the schema", .is_needed_on_resume = false}, text)[proposer];
}

}  // namespace

SchemaChoice::SchemaChoice(const comm::Sites& sites, const InputFiles& input,
                           const SchemaOptions& options, const ReadOptions& read, io::Path folder)
    : folder_(std::move(folder)), is_guessed_(options.path.empty()) {
  const comm::Communicator& world = sites.job.world;
  if (is_guessed_) {
    text_ = propose_for_all(sites, input, options, read);
  } else {
    comm::on_root(world, [&] { text_ = table::SchemaFile::read(options.path); });
    comm::broadcast_all(world, text_);
    sites.require_same("the schema file",
                       {{"the digest of --schema", fmt::format("{:016x}", hash_text(text_))}});
  }
  const io::Path origin = is_guessed_ ? folder_ / kSchemaName : options.path;
  try_on_rows(world, [&] {
    comm::together(world, [&] { plan_ = table::SchemaFile::parse(text_, origin); });
  });
  plan_.schema.add_missing_values(read.missing_values);
  is_guessed_ &= !plan_.schema.is_criteo();
}

void SchemaChoice::try_on_rows(const comm::Communicator& world,
                               const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (!is_guessed_ || error.code() != ExitCode::bad_input) throw;
    std::string path;
    comm::on_root(world, [&] {
      path = first_schema_path(
          folder_, [&](const io::Path& at) { return !is_taken(at) || schema_at(at) == text_; });
      if (!is_taken(path)) io::write_text(path, text_);
    });
    comm::broadcast_all(world, path);
    throw bad_input("{}; to correct the proposal, edit it and pass --schema {}", error.what(),
                    path);
  }
}

void write_schema(const io::Path& folder, const std::string& text) {
  const io::Path path = folder / kSchemaName;
  const std::string earlier = schema_at(path);
  if (earlier == text) return;
  if (is_taken(path) && (is_symlink(path) || !is_unedited(earlier))) {
    const io::Path aside = first_schema_path(folder, std::not_fn(is_taken));
    std::filesystem::rename(path, aside);
    log::warning("the earlier {} was not used, and is now {}; --schema takes it", kSchemaName,
                 aside.string());
  }
  io::write_text(path, text);
}

}  // namespace rondo::ctr
