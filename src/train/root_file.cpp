#include "train/root_file.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"

namespace rondo::train {

void RootWriter::attempt(const std::function<void()>& work) {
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
    const std::span floats(reinterpret_cast<const float*>(rows.data()),
                           rows.size() / sizeof(float));
    // Counting has no early exit, so it vectorises.
    const auto is_not_finite = [](float value) { return !std::isfinite(value); };
    if (holds_floats_ && std::ranges::count_if(floats, is_not_finite) > 0) {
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
    message = io::Json::to_cbor({file_->origin(), file_->format(), file_->metadata(), arrays,
                                 file_->digest(), file_->array_digests()});
  });
  comm::broadcast_all(comm_, message);
  const io::Json contents = io::Json::from_cbor(message);
  origin_ = contents.at(0);
  format_ = contents.at(1);
  digest_ = contents.at(4);
  array_digests_ = contents.at(5);
  metadata_ = std::make_unique<io::Json>(contents.at(2));
  for (const auto& [name, shape] : contents.at(3).items())
    shapes_[name] = {shape.at(0), shape.at(1).get<std::vector<std::size_t>>()};
}

RootReader::~RootReader() = default;

void RootReader::read_rows(const std::string& name, std::size_t first_row,
                           std::span<std::byte> rows) {
  comm::on_root(comm_, [&] { file_->read_rows(name, first_row, rows); });
  comm_.broadcast(rows);
}

}  // namespace rondo::train
