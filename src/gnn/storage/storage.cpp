#include "gnn/storage/storage.hpp"

#include "comm/collectives.hpp"
#include "comm/memory_limit.hpp"
#include "core/log.hpp"
#include "gnn/graph/disk_lists.hpp"
#include "gnn/graph/features/encoder.hpp"
#include "gnn/sample/remote_sampler.hpp"
#include "io/array_extent.hpp"
#include "store/host_rows.hpp"

namespace rondo::gnn {

Storage::Storage(GraphFile& file, StorageOptions options, kernels::Device& device)
    : device_(device), file_(file), cluster_(file.cluster()), options_(std::move(options)) {
  if (options_.memory_budget == 0) return;
  options_.memory_budget = comm::fit_memory_budget(cluster_.world, options_.memory_budget);
  budget_.emplace(options_.memory_budget);
  const io::Path graph = std::filesystem::absolute(file.name());
  std::string folder = !options_.scratch_dir.empty() ? options_.scratch_dir
                       : is_directory(graph)         ? graph
                                                     : graph.parent_path();
  comm::broadcast_all(cluster_.host, folder);
  comm::together(cluster_.world, [&] {
    tier_ = std::make_unique<store::DiskTier>(folder, options_.engine, options_.mode);
    tier_->leaves_room = options_.disk_budget == 0;
  });
  const bool is_direct = comm::max(cluster_.world, tier_->disk.is_direct() ? 0 : 1) == 0;
  log::info("scratch files are in {}, read {}with {}", folder, is_direct ? "directly, " : "",
            tier_->disk.uses_uring() ? "io_uring" : "threads");
  if (!is_direct)
    log::warning("{}: its file system has no direct I/O, so reads go through the page cache",
                 folder);
}

io::DiskFile Storage::share_scratch() {
  std::optional<io::ScratchName> name;
  std::string path;
  comm::on_each_host(cluster_, [&] { path = name.emplace(scratch_folder()).path(); });
  comm::broadcast_all(cluster_.host, path);
  std::optional<io::DiskFile> file;
  comm::together(cluster_.world,
                 [&] { file = tier_->disk.open_direct(io::File::open_to_update(path)); });
  return std::move(file).value();
}

Graph Storage::load_graph(const EdgeSelection& selection) {
  Graph graph =
      budget_ ? Graph::load_without_lists(file_, selection) : Graph::load(file_, selection);
  if (budget_) {
    // The synchronous mode is a baseline for reading features only, so lists ignore it.
    const bool is_scattered = options_.mode == store::DiskMode::scattered;
    DiskLists::spill(file_, graph, tier_->disk, share_scratch(),
                     is_scattered ? tier_->read_policy() : io::ReadPolicy{});
  }
  if (graph.placement.is_spread) graph.owners = std::make_shared<RemoteSampler>(cluster_.world);
  return graph;
}

void Storage::apply_plan(MemoryPlan plan, Graph& graph) {
  plan_ = std::move(plan);
  DiskLists::load_into_memory(file_, graph, plan_.list_share);
}

std::unique_ptr<store::LocalRows> Storage::make_rows(const store::RowsShape& shape, bool is_on_disk,
                                                     std::string_view purpose) {
  if (!is_on_disk) return std::make_unique<store::HostRows>(cluster_, shape, purpose);
  io::DiskFile file = share_scratch();
  comm::on_each_host(cluster_, [&] { file.reserve(shape.bytes()); });
  return store::make_disk_rows(cluster_.host, *tier_, std::move(file), shape);
}

std::unique_ptr<store::LocalRows> Storage::features_in_place(std::size_t type,
                                                             const store::RowsShape& shape) {
  if (file_.placement().is_partitioned() || shape.precision != Precision::fp32) return nullptr;
  std::optional<io::DiskFile> file;
  comm::together(cluster_.world, [&] {
    file = tier_->disk.open_in_place(file_.name());
    const std::optional<io::Extent> extent =
        io::find_array_extent(file_.name(), file_.digest(), node_array(type, "features"));
    const bool is_encoded = !cluster_.host.is_root() || file_.encoder(type).is_identity();
    // Direct reads take whole sectors, so the file must not end inside the features' last one.
    if (file && is_encoded && extent && extent->size == shape.bytes() &&
        round_up(extent->offset + extent->size, tier_->disk.sector()) <= file->direct.size()) {
      file->start = extent->offset;
    } else {
      file.reset();
    }
  });
  if (comm::max(cluster_.world, file ? 0 : 1) > 0) return nullptr;
  return store::make_disk_rows(cluster_.host, *tier_, std::move(file).value(), shape);
}

std::size_t Storage::pack_bytes(std::size_t tables) const {
  if (tables == 0) return 0;
  if (options_.disk_budget > 0) return options_.disk_budget / tables;
  // Two thirds of the free space are left for layers, checkpoints and other programs.
  return std::filesystem::space(scratch_folder()).available / 3 / cluster_.host.size() / tables;
}

Storage::Counts Storage::counts() {
  if (!tier_) return {{"disk_read_bytes", 0}};
  const io::Disk::Counts& disk = tier_->disk.counts();
  Counts counts{{"disk_read_bytes", disk.read_bytes},
                {"disk_reads", disk.reads},
                {"disk_read_microseconds", disk.read_microseconds},
                {"disk_packed_bytes", disk.written_bytes},
                {"disk_stall_microseconds", static_cast<std::size_t>(1e6 * tier_->stalled_seconds)},
                {"buffer_hits", tier_->hits},
                {"buffer_misses", tier_->misses}};
  for (auto& entry : counts) entry.second = comm::sum(cluster_.world, entry.second);
  return counts;
}

std::string Storage::describe(const Counts& counts) const {
  if (counts.at("disk_read_bytes") == 0) return "";
  const auto count = [&](const char* key) { return static_cast<double>(counts.at(key)); };
  const double rows = count("buffer_hits") + count("buffer_misses");
  return fmt::format(" hit_rate: {:.3f} read: {:.0f} MiB stalled: {:.1f} s",
                     rows > 0 ? count("buffer_hits") / rows : 1,
                     count("disk_read_bytes") / kMebibyte,
                     count("disk_stall_microseconds") / 1e6 / cluster_.world.size());
}

Storage::Counts Storage::finish() {
  check_peak();
  Counts all = counts();
  if (const std::string text = describe(all); !text.empty()) log::info("DISK -->{}", text);
  return all;
}

void Storage::check_peak() {
  if (!budget_ || has_warned_) return;
  const std::size_t peak = comm::max(cluster_.world, MemoryBudget::peak());
  has_warned_ = peak > budget_->bytes();
  if (has_warned_)
    log::warning(
        "a rank has held {} MiB, which is over --memory-budget; some batch was larger than those "
        "it was planned for",
        ceil_div(peak, kMebibyte));
}

}  // namespace rondo::gnn
