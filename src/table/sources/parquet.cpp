#include "table/sources/parquet.hpp"

#include <algorithm>
#include <cerrno>
#include <list>
#include <mutex>
#include <optional>

#include <dlfcn.h>

#include "core/stop.hpp"
#include "table/arrow/reader.hpp"
#include "table/sources/parquet_module.hpp"

namespace rondo::table {
namespace {

/// Gives the module the bytes of a file, and turns its failures into Rondo's errors.
class ParquetAccess {
 public:
  explicit ParquetAccess(const InputFile& input) : input_(input) {}

  ParquetInput bytes() {
    return {input_.file.size(), [this](std::uint64_t offset, std::span<std::byte> room) {
              try {
                input_.file.read(offset, room);
              } catch (...) {
                read_error_ = std::current_exception();
              }
              return !read_error_;
            }};
  }

  template <class Call>
  void guard(const Call& call) const {
    try {
      call();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      if (read_error_) std::rethrow_exception(read_error_);
      // Arrow's message may go on with its own source lines, or hold bytes of the file.
      std::string cause = error.what();
      cause.resize(std::min({cause.size(), cause.find('\n'), std::size_t{200}}));
      std::ranges::replace_if(
          cause, [](char c) { return c < ' ' || c > '~'; }, '?');
      throw bad_input("{}: cannot be read as Parquet, and may be damaged ({})", input_.name, cause);
    }
  }

 private:
  const InputFile& input_;
  std::exception_ptr read_error_;
};

/// Decodes the batches of one row group in order.
struct GroupStream {
  GroupStream(const Source* owner, std::size_t number, std::size_t first_chunk,
              const InputFile& input)
      : source(owner), group(number), next_chunk(first_chunk), access(input) {}

  const Source* source;
  std::size_t group;
  std::size_t next_chunk;
  ParquetAccess access;
  ArrowOwner<ArrowArrayStream> batches;
};

/// Arrow can start only at the top of a row group, and reaches a later batch by decoding all before
/// it. So a reader that stops inside a group leaves its stream here, and the reader of a later
/// chunk carries on with it. A new stream displaces an idle one, so the process never has more
/// streams than it has had readers at once.
class IdleStreams {
 public:
  static IdleStreams& of_process() {
    static IdleStreams streams;
    return streams;
  }

  void put(std::unique_ptr<GroupStream> stream) {
    const std::lock_guard lock(mutex_);
    streams_.push_back(std::move(stream));
  }

  /// Returns the stream of this group that is nearest before `chunk`, or null.
  std::unique_ptr<GroupStream> take(const Source* source, std::size_t group, std::size_t chunk) {
    const auto merit = [&](const std::unique_ptr<GroupStream>& stream) {
      const bool fits =
          stream->source == source && stream->group == group && stream->next_chunk <= chunk;
      return fits ? stream->next_chunk + 1 : 0;
    };
    const std::lock_guard lock(mutex_);
    if (streams_.empty()) return nullptr;
    const auto best = std::ranges::max_element(streams_, {}, merit);
    std::unique_ptr<GroupStream> stream = std::move(*best);
    streams_.erase(best);
    return merit(stream) > 0 ? std::move(stream) : nullptr;
  }

  /// Drops a source's streams in these groups.
  void drop(const Source* source, Range groups) {
    const std::lock_guard lock(mutex_);
    streams_.remove_if([&](const std::unique_ptr<GroupStream>& stream) {
      return stream->source == source && groups.contains(stream->group);
    });
  }

 private:
  std::mutex mutex_;
  std::list<std::unique_ptr<GroupStream>> streams_;
};

/// Returns how many rows make a batch that stays small, however wide the rows are.
std::size_t rows_per_batch(std::span<const RowGroup> groups) {
  constexpr std::size_t most_values = 1U << 17U;
  constexpr std::size_t most_bytes = 4U << 20U;
  std::size_t rows = 2048;
  for (const RowGroup& group : groups) {
    const std::size_t pieces = std::max(group.values / most_values, group.bytes / most_bytes);
    if (pieces > 0) rows = std::min(rows, group.rows / pieces);
  }
  return std::max<std::size_t>(rows, 8);
}

class ParquetSource final : public Source {
 public:
  ParquetSource(const InputFile& input, OpenOptions options)
      : Source({.name = input.name, .format = "Parquet"}),
        input_(input),
        options_(std::move(options)) {
    const ParquetModule& module = parquet_module();
    ArrowOwner<ArrowSchema> schema;
    ParquetAccess access(input);
    access.guard([&] { footer_ = module.open(access.bytes(), schema.reset()); });
    batch_rows_ = rows_per_batch(footer_->groups);
    for (const RowGroup& group : footer_->groups) {
      // No encoding packs rows this densely, and a false count would take ages to step through.
      if (group.rows >> 20U > input.file.size())
        throw bad_input("{}: is damaged, since it claims more rows than it can hold", input.name);
      const Range chunks =
          Range{0, ceil_div(group.rows, batch_rows_)}.moved_by(first_chunks_.back());
      info_.groups.push_back(chunks);
      first_chunks_.push_back(chunks.end);
      first_rows_.push_back(first_rows_.back() + group.rows);
    }
    columns_.emplace(*schema, first_rows_.back(), input.name).describe(info_);
    info_.chunks = first_chunks_.back();
    if (info_.chunks > 0 && !info_.has_names()) throw bad_input("{}: has no column", input.name);
  }
  ~ParquetSource() override { IdleStreams::of_process().drop(this, {0, first_rows_.size()}); }

  std::unique_ptr<Reader> read(Range chunks) const override {
    return std::make_unique<ParquetReader>(*this, chunks);
  }

  std::unique_ptr<Reader> sample(std::size_t part, std::size_t parts) const override {
    const Range share = Range{0, info_.chunks}.share(part, parts);
    return read(share.intersection({0, share.begin + 2}));
  }

 private:
  class ParquetReader final : public ArrowReader {
   public:
    ParquetReader(const ParquetSource& source, Range chunks)
        : ArrowReader(source, *source.columns_, source.options_, chunks), source_(source) {}
    ~ParquetReader() override {
      if (stream_) IdleStreams::of_process().put(std::move(stream_));
    }

   private:
    Chunk enter(std::size_t chunk) override {
      chunk_ = chunk;
      const std::vector<std::size_t>& starts = source_.first_chunks_;
      group_ = std::ranges::upper_bound(starts, chunk_) - starts.begin() - 1;
      records_.reset();
      return {{0, rows_before(chunk_ + 1) - rows_before(chunk_)},
              source_.first_rows_[group_] + rows_before(chunk_),
              source_.footer_->groups[group_].has_full_column};
    }

    const ArrowArray& records() override {
      if (!records_.has_value()) load();
      return *records_;
    }

    std::size_t rows_before(std::size_t chunk) const {
      const std::size_t rows = (chunk - source_.first_chunks_[group_]) * source_.batch_rows_;
      return std::min(rows, source_.footer_->groups[group_].rows);
    }

    /// Decodes the current chunk into `records_`. A stream that throws is not kept.
    void load() {
      std::unique_ptr<GroupStream> stream = std::move(stream_);
      if (!stream || stream->group != group_) {
        stream.reset();
        stream = open_stream();
      }
      ArrowArrayStream* const batches = stream->batches.get();
      for (std::size_t& chunk = stream->next_chunk; chunk <= chunk_; ++chunk) {
        stop::check();
        stream->access.guard([&] {
          const int error = batches->get_next(batches, records_.reset());
          if (error == ENOMEM) throw std::bad_alloc();
          if (error != 0) throw std::runtime_error(batches->get_last_error(batches));
          const auto rows = static_cast<std::size_t>((*records_).length);
          if (rows != rows_before(chunk + 1) - rows_before(chunk))
            throw std::runtime_error("a row group has other rows than the footer says");
        });
      }
      if (stream->next_chunk < source_.first_chunks_[group_ + 1]) {
        stream_ = std::move(stream);
      } else {
        IdleStreams::of_process().drop(&source_, {group_, group_ + 1});
      }
    }

    std::unique_ptr<GroupStream> open_stream() const {
      std::unique_ptr<GroupStream> stream =
          IdleStreams::of_process().take(&source_, group_, chunk_);
      if (stream) return stream;
      stream = std::make_unique<GroupStream>(&source_, group_, source_.first_chunks_[group_],
                                             source_.input_);
      stream->access.guard([&] {
        source_.footer_->read(stream->access.bytes(), group_, source_.batch_rows_,
                              stream->batches.reset());
      });
      return stream;
    }

    const ParquetSource& source_;
    std::size_t chunk_ = 0;
    std::size_t group_ = 0;
    std::unique_ptr<GroupStream> stream_;
    ArrowOwner<ArrowArray> records_;
  };

  const InputFile& input_;
  OpenOptions options_;
  std::unique_ptr<ParquetFooter> footer_;
  std::optional<ArrowColumns> columns_;
  std::size_t batch_rows_ = 0;
  // These have an entry for each row group, and then the total.
  std::vector<std::size_t> first_chunks_{0};
  std::vector<std::size_t> first_rows_{0};
};

}  // namespace

const ParquetModule& parquet_module() {
  static const ParquetModule& module = []() -> const ParquetModule& {
    void* const library = dlopen("librondo_parquet.so", RTLD_NOW | RTLD_LOCAL);
    const void* const entry = library != nullptr ? dlsym(library, "rondo_parquet") : nullptr;
    if (entry == nullptr) throw failure("cannot load Rondo's Parquet module: {}", dlerror());
    return *static_cast<const ParquetModule*>(entry);
  }();
  return module;
}

std::unique_ptr<Source> open_parquet(const InputFile& input, const OpenOptions& options) {
  const io::File& file = input.file;
  const std::string magic = file.is_regular() ? file.read_head(4) : "";
  if (magic != "PAR1" && magic != "PARE") return nullptr;
  const bool is_whole = file.size() >= 12 && file.read_text(file.size() - 4, 4) == magic;
  if (magic == "PARE") {
    if (!is_whole) return nullptr;  // Text may start with a word such as PARENT.
    throw bad_input("{}: is encrypted Parquet; write a copy without encryption", input.name);
  }
  if (!is_whole) {
    throw bad_input(
        "{}: this Parquet file lacks its footer; it is truncated, or still being written",
        input.name);
  }
  return std::make_unique<ParquetSource>(input, options);
}

}  // namespace rondo::table
