// Implements `rondo ctr encode`, which applies a model's transform to rows, and writes the ids and
// floats as NumPy arrays for the exported ONNX model.
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/open_log.hpp"
#include "ctr/data/unknown_tokens.hpp"
#include "ctr/train/commands.hpp"
#include "io/npy_output.hpp"
#include "train/model_files.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kEncodedRowsPerRank = 4096;
constexpr std::string_view kIdsName = "ids.npy";
constexpr std::string_view kFloatsName = "floats.npy";

/// Writes one array on rank 0, from the rows of all ranks. The constructor and `append` are
/// collective. An array without columns gets no file.
template <class T>
class EncodedFile {
 public:
  EncodedFile(const ClickLog& data, const io::Path& path, std::size_t columns)
      : world_(data.world()) {
    comm::on_root(world_, [&] {
      if (columns == 0) return;
      file_.emplace(path).write(io::npy_header<T>(data.rows(), columns));
    });
  }

  void append(std::span<const T> mine) {
    comm::stream_to_root(world_, {reinterpret_cast<const char*>(mine.data()), mine.size_bytes()},
                         [&](std::string_view bytes) {
                           if (file_) file_->write(bytes);
                         });
  }

  // Only rank 0 calls these two.
  void close() {
    if (file_) file_->close();
  }
  void commit() {
    if (file_) file_->commit();
  }

 private:
  const comm::Communicator& world_;
  std::optional<io::TextOutput> file_;
};

}  // namespace

std::vector<io::Output> outputs_of(const EncodeOptions& options) {
  return {{options.output_dir / kIdsName, io::FileKind::encoded_rows},
          {options.output_dir / kFloatsName, io::FileKind::encoded_rows}};
}

void encode(const comm::Cluster& cluster, const EncodeOptions& options) {
  const comm::Communicator& world = cluster.world;
  const auto transform = table::Transform::load(*train::open_model(world, options.model_path));
  const ClickLog data =
      open_log_in_order("encode", cluster, options.data_paths, transform.schema(), options.read);

  EncodedFile<std::int64_t> ids(data, options.output_dir / kIdsName, transform.shape().ids());
  EncodedFile<float> floats(data, options.output_dir / kFloatsName, transform.shape().floats());
  const std::size_t batch_size = kEncodedRowsPerRank * world.size();
  BatchReader reader(data, transform, {batch_size, batch_size, std::nullopt});
  UnknownTokens unknown(transform);
  Batch batch;
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    reader.read(step, batch);
    ids.append(std::vector<std::int64_t>(batch.ids.begin(), batch.ids.end()));
    floats.append(batch.floats.span());
    unknown.add(batch);
  }
  std::move(unknown).warn(data);
  comm::on_root(world, [&] {
    floats.close();
    ids.close();
    const termination::Postponement until_both_are_named;
    floats.commit();
    ids.commit();
  });
  log::info("wrote {} to {}", count_of(data.rows(), "row"), options.output_dir.string());
}

}  // namespace rondo::ctr
