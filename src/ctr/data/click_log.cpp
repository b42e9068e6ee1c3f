#include "ctr/data/click_log.hpp"

#include <algorithm>
#include <atomic>

#include "comm/collectives.hpp"
#include "core/parallel.hpp"
#include "core/stop.hpp"

namespace rondo::ctr {
namespace {

/// No run is longer, so that threads that take equally many runs have about equal work.
constexpr std::size_t kRunRows = 512;

class EncodingSink final : public RowSink {
 public:
  EncodingSink(const RecordFormat& format, const table::Transform& transform,
               std::span<RecordFile> files, const ClickLog::Observer& observe)
      : format_(format),
        transform_(transform),
        files_(files),
        observe_(observe),
        encoders_(files.size()) {}

  bool needs_digest() const override { return true; }

  /// Each thread allocates its own encoder, so that no two share a cache line.
  void begin_piece(std::size_t thread, std::size_t /*first_row*/) override {
    if (!encoders_[thread])
      encoders_[thread] = std::make_unique<RecordFormat::Encoder>(format_, transform_);
  }

  void add(std::size_t thread, const table::Row* row) override {
    files_[thread].append(encoders_[thread]->encode(row));
    if (observe_ && row != nullptr) observe_(thread, *row);
  }

 private:
  const RecordFormat& format_;
  const table::Transform& transform_;
  std::span<RecordFile> files_;
  const ClickLog::Observer& observe_;
  std::vector<std::unique_ptr<RecordFormat::Encoder>> encoders_;
};

}  // namespace

ClickLog::Store::Store(PieceIndex pieces, std::vector<RecordFile> thread_files)
    : index(std::move(pieces)), files(std::move(thread_files)), first_records(index.pieces()) {
  const std::size_t threads = index.thread_ranks.size();
  for (std::size_t piece = threads; piece < index.pieces(); ++piece)
    first_records[piece] = first_records[piece - threads] + index.rows_of(piece - threads).size();
}

ClickLog::ClickLog(LogScanner& scanner, const table::Transform& transform, const Observer& observe)
    : world_(scanner.world()),
      readers_(scanner.input().readers),
      is_at_all_sites_(scanner.input().is_at_all_sites),
      name_(scanner.name()),
      scratch_folder_(scanner.options().files.scratch_folder()),
      carried_columns_(scanner.carried_columns()),
      format_(transform, scanner.options().layout.carried_columns.size()) {
  std::vector<RecordFile> files = make_files(scanner.index());
  EncodingSink sink(format_, transform, files, observe);
  scanner.scan(sink);
  counts_ = scanner.counts();
  std::uint64_t bytes = 0;
  for (const RecordFile& file : files) bytes += file.bytes();
  row_bytes_ = ceil_div(comm::sum(world_, bytes), scanner.rows());
  store_ = std::make_shared<Store>(scanner.index(), std::move(files));
  first_rows_ = store_->index.first_rows;
}

std::vector<RecordFile> ClickLog::make_files(const PieceIndex& index) const {
  std::vector<RecordFile> files;
  while (files.size() < index.own_threads.size()) files.emplace_back(scratch_folder_);
  return files;
}

void ClickLog::locate(Range rows, std::vector<Run>& runs) const {
  for (Range left = rows.moved_by(first_rows_.front()); !left.empty();) {
    const std::size_t piece =
        std::ranges::upper_bound(first_rows_, left.begin) - first_rows_.begin() - 1;
    const std::size_t end = std::min({left.end, left.begin + kRunRows, first_rows_[piece + 1]});
    runs.push_back({store_->index.rank_of(piece), piece, {left.begin, end}});
    left.begin = end;
  }
}

template <class Visit>
void ClickLog::for_each_record(const Run& run, Buffer<std::byte>& buffer,
                               const Visit& visit) const {
  if (run.rows.empty()) return;
  const PieceIndex& index = store_->index;
  const Range stored{selection_.nth(run.rows.begin), selection_.nth(run.rows.end - 1) + 1};
  const std::size_t first_record =
      store_->first_records[run.piece] + stored.begin - index.first_rows[run.piece];
  RowSelection::Cursor selection(selection_, stored.begin);
  std::size_t row = stored.begin;
  store_->files[index.thread_of(run.piece)].read(Range{0, stored.size()}.moved_by(first_record),
                                                 buffer, [&](Record record) {
                                                   if (selection.is_selected(row++)) visit(record);
                                                 });
}

void ClickLog::read(std::span<const Run> runs, std::vector<std::byte>& records) const {
  Buffer<std::byte> buffer;
  for (const Run& run : runs) {
    for_each_record(run, buffer, [&](Record record) {
      records.insert(records.end(), record.begin(), record.end());
    });
  }
}

ClickLog ClickLog::with(const RowSelection& selection) const {
  ClickLog part = *this;
  part.selection_ = selection;
  for (std::size_t& row : part.first_rows_) row = selection.count_before(row);
  part.counts_.rows = selection.count_before(counts_.rows);
  return part;
}

void ClickLog::compact() {
  PieceIndex index = store_->index;
  index.first_rows = first_rows_;
  std::vector<RecordFile> files = make_files(index);
  std::atomic<std::uint64_t> clicks = 0;
  const auto copy_pieces = [&](std::size_t thread) {
    Buffer<std::byte> buffer;
    std::uint64_t found = 0;
    for (std::size_t piece = index.piece_of(0, thread); piece < index.pieces();
         piece += index.thread_ranks.size()) {
      stop::check();
      for_each_record({readers_.rank(), piece, index.rows_of(piece)}, buffer, [&](Record record) {
        files[thread].append(record);
        found += RecordFormat::label_of(record) > 0 ? 1 : 0;
      });
    }
    clicks += found;
  };
  comm::together(world_, [&] { on_threads(files.size(), copy_pieces); });
  counts_.clicks = comm::sum(world_, clicks.load());
  store_ = std::make_shared<Store>(std::move(index), std::move(files));
  selection_ = {};
}

ClickLog::Split ClickLog::split(const RowSelection& validation) const {
  Split split{with(validation.complement()), with(validation)};
  // Otherwise each validation would read the whole log, for the few rows that it takes.
  split.validation.compact();
  split.training.counts_.clicks -= split.validation.counts_.clicks;
  return split;
}

}  // namespace rondo::ctr
