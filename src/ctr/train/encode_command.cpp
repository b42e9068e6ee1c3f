// Implements `rondo ctr encode`, which applies a model's transform to rows, and writes the ids and
// floats as NumPy arrays for the exported ONNX model.
#include <algorithm>
#include <iterator>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/batch_reader.hpp"
#include "ctr/data/open_log.hpp"
#include "ctr/train/commands.hpp"
#include "io/npy_output.hpp"
#include "train/model_files.hpp"

namespace rondo::ctr {
namespace {

/// A rank pads about this many ids and floats at a time.
constexpr std::size_t kPaddedValues = 1U << 18U;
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

/// Spreads a batch's bags over the fixed slots of the ONNX model, as `InputShape` describes.
void pad(const Batch& batch, const InputShape& shape, std::vector<std::int64_t>& ids,
         std::vector<float>& floats) {
  ids.clear();
  floats.clear();
  for (std::size_t i = 0; i < batch.size(); ++i) {
    std::copy_n(batch.ids.data() + i * shape.singles, shape.singles, std::back_inserter(ids));
    std::copy_n(batch.float_rows().row(i), shape.numbers, std::back_inserter(floats));
    for (std::size_t bag = 0; bag < shape.bags.size(); ++bag) {
      const std::span<const RowId> values = batch.bag(i, bag);
      const std::size_t count = std::min(values.size(), shape.bags[bag]);
      for (std::size_t slot = 0; slot < shape.bags[bag]; ++slot) {
        ids.push_back(values[slot < count ? slot : 0]);
        floats.push_back(slot < count ? 1.0F / static_cast<float>(count) : 0.0F);
      }
    }
  }
}

}  // namespace

std::vector<io::Output> outputs_of(const EncodeOptions& options) {
  return {{options.output_dir / kIdsName, io::FileKind::encoded_rows},
          {options.output_dir / kFloatsName, io::FileKind::encoded_rows}};
}

void encode(const comm::Cluster& cluster, const EncodeOptions& options) {
  const comm::Communicator& world = cluster.world;
  auto transform = table::Transform::load(*train::open_model(world, options.model_path));
  transform.cut_bags_to_width();
  const ClickLog data =
      open_log_in_order("encode", cluster, options.data_paths, transform, options.read);

  const InputShape& shape = transform.shape();
  EncodedFile<std::int64_t> ids(data, options.output_dir / kIdsName, shape.ids());
  EncodedFile<float> floats(data, options.output_dir / kFloatsName, shape.floats());
  const std::size_t batch_size =
      ceil_div(kPaddedValues, shape.ids() + shape.floats()) * world.size();
  BatchReader reader(data, {batch_size, batch_size, std::nullopt});
  std::vector<std::int64_t> padded_ids;
  std::vector<float> padded_floats;
  Batch batch;
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    reader.read(step, batch);
    pad(batch, shape, padded_ids, padded_floats);
    ids.append(padded_ids);
    floats.append(padded_floats);
  }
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
