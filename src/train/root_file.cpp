#include "train/root_file.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/error.hpp"

namespace rondo::train {
namespace {

bool all_finite(std::span<const std::byte> bytes) {
  const std::span values(reinterpret_cast<const float*>(bytes.data()),
                         bytes.size() / sizeof(float));
  std::size_t finite = 0;
  for (const float value : values) finite += std::isfinite(value) ? 1 : 0;
  return finite == values.size();
}

}  // namespace

template <class Work>
void RootWriter::attempt(const Work& work) {
  if (!comm_.is_root() || fault_) return;
  try {
    work();
  } catch (const std::exception&) {
    fault_ = std::current_exception();
  }
}

RootWriter::RootWriter(comm::Communicator comm, io::Path path, io::Format format,
                       const io::Path& predecessor)
    : comm_(std::move(comm)),
      path_(std::move(path)),
      metadata_(std::make_unique<io::Json>(io::Json::object())) {
  attempt([&] { file_.emplace(path_, format, predecessor); });
}

RootWriter::~RootWriter() = default;

void RootWriter::begin(const std::string& name, const io::ArrayShape& shape) {
  array_ = name;
  holds_floats_ = shape.type == io::ElementType::float32;
  attempt([&] { file_->begin(name, shape); });
}

void RootWriter::append(std::span<const std::byte> rows) {
  attempt([&] {
    if (holds_floats_ && !all_finite(rows)) {
      throw failure("{} is not finite, so {} was not written; try a lower --learning-rate", array_,
                    path_.string());
    }
    file_->append(rows);
  });
}

void RootWriter::commit() {
  comm::on_root(comm_, [&] {
    if (fault_) std::rethrow_exception(fault_);
    file_->metadata() = *metadata_;
    file_->commit();
  });
}

RootReader::RootReader(comm::Communicator comm, const io::Path& path)
    : RootReader(std::move(comm), [&] { return std::make_unique<io::ArrayFileReader>(path); }) {}

RootReader::RootReader(comm::Communicator comm,
                       const std::function<std::unique_ptr<io::ArrayFileReader>()>& open)
    : comm_(std::move(comm)) {
  std::vector<std::uint8_t> message;
  comm::on_root(comm_, [&] {
    file_ = open();
    io::Json arrays = io::Json::object();
    for (const auto& [name, shape] : file_->arrays()) arrays[name] = {shape.type, shape.dimensions};
    message = io::Json::to_cbor({{"origin", file_->origin()},
                                 {"format", file_->format()},
                                 {"metadata", file_->metadata()},
                                 {"arrays", arrays}});
  });
  comm::broadcast_all(comm_, message);
  const io::Json contents = io::Json::from_cbor(message);
  origin_ = contents.at("origin");
  format_ = contents.at("format");
  metadata_ = std::make_unique<io::Json>(contents.at("metadata"));
  for (const auto& array : contents.at("arrays").items()) {
    shapes_[array.key()] = {array.value().at(0),
                            array.value().at(1).get<std::vector<std::size_t>>()};
  }
}

RootReader::~RootReader() = default;

void RootReader::read_rows(const std::string& name, std::size_t first_row,
                           std::span<std::byte> rows) {
  comm::on_root(comm_, [&] { file_->read_rows(name, first_row, rows); });
  comm_.broadcast(rows);
}

}  // namespace rondo::train
