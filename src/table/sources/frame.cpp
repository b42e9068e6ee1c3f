#include "table/sources/frame.hpp"

#include <algorithm>
#include <cerrno>

#include "core/hash.hpp"
#include "core/run_context.hpp"
#include "table/arrow/reader.hpp"

namespace rondo::table {

class Frame::FrameSource final : public Source {
 public:
  FrameSource(const Frame& frame, OpenOptions options)
      : Source({.name = frame.name_, .format = "in memory"}),
        frame_(frame),
        options_(std::move(options)),
        columns_(*frame.schema_, frame.rows(), frame.name_) {
    columns_.describe(info_);
    if (!info_.has_names()) throw bad_input("{}: has no column", info_.name);
    // A converted chunk should stay in the cache, however wide the rows are.
    constexpr std::size_t cells_in_chunk = 1U << 13U;
    chunk_rows_ = std::max<std::size_t>(cells_in_chunk / info_.width(), 8);
    for (const ArrowOwner<ArrowArray>& batch : frame.batches_)
      first_chunks_.push_back(first_chunks_.back() + ceil_div(rows_of(*batch), chunk_rows_));
    info_.chunks = first_chunks_.back();
  }

  std::unique_ptr<Reader> read(Range chunks) const override {
    return std::make_unique<FrameReader>(*this, chunks);
  }

 private:
  class FrameReader final : public ArrowReader {
   public:
    FrameReader(const FrameSource& source, Range chunks)
        : ArrowReader(source, source.columns_, source.options_, chunks), source_(source) {}

   private:
    Chunk enter(std::size_t chunk) override {
      const std::vector<std::size_t>& starts = source_.first_chunks_;
      batch_ = std::ranges::upper_bound(starts, chunk) - starts.begin() - 1;
      const std::size_t first = (chunk - starts[batch_]) * source_.chunk_rows_;
      return {{first, std::min(first + source_.chunk_rows_, rows_of(records()))},
              source_.frame_.first_rows_[batch_],
              source_.columns_.has_full_column(records())};
    }

    const ArrowArray& records() override { return *source_.frame_.batches_[batch_]; }

    const FrameSource& source_;
    std::size_t batch_ = 0;
  };

  static std::size_t rows_of(const ArrowArray& batch) { return batch.length; }

  const Frame& frame_;
  OpenOptions options_;
  ArrowColumns columns_;
  std::size_t chunk_rows_ = 0;
  std::vector<std::size_t> first_chunks_{0};  // It has an entry for each batch, and then the total.
};

Frame::Frame(std::string name, ArrowArrayStream& stream) : name_(std::move(name)) {
  ArrowArrayStream* const own = stream_.reset();
  *own = std::exchange(stream, {});
  if (!stream_.has_value()) throw bad_input("{}: this stream has been read already", name_);
  check(own->get_schema(own, schema_.reset()));
  if (std::string_view((*schema_).format) != "+s")
    throw bad_input("{}: is a single column, and not a table", name_);
}

bool Frame::read_batch() {
  ArrowOwner<ArrowArray>& batch = batches_.emplace_back();
  check(stream_.get()->get_next(stream_.get(), batch.reset()));
  if (!batch.has_value()) {
    batches_.pop_back();
    return false;
  }
  first_rows_.push_back(rows() + (*batch).length);
  return true;
}

void Frame::check(int status) {
  if (status == 0) return;
  if (status == ENOMEM) throw std::bad_alloc();
  const char* const cause = stream_.get()->get_last_error(stream_.get());
  throw bad_input("{}: cannot be read: {}", name_,
                  cause != nullptr ? cause : describe_errno(status));
}

std::uint64_t Frame::digest() const {
  const std::unique_ptr<Source> source = open();
  std::uint64_t digest = 0;
  for (const std::string& name : source->info().column_names) digest = hash_text(name, digest);
  for (Cursor cursor(*source, {0, source->info().chunks}); cursor.next();)
    digest = 31 * digest + cursor.hash();
  return digest;
}

std::unique_ptr<Source> Frame::open(const OpenOptions& options) const {
  return std::make_unique<FrameSource>(*this, options);
}

std::optional<InputFile> find_frame(const std::string& name) {
  const auto& frames = RunContext::current().frames;
  const auto found = frames.find(name);
  if (found == frames.end()) return std::nullopt;
  return InputFile{.name = name, .file = {-1, name}, .frame = found->second};
}

}  // namespace rondo::table
