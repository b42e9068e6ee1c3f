#include "io/arrays.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace rondo::io {
namespace {

// Both lists follow the order of `ElementType`.
constexpr std::array kTypeNames{"float32", "uint16", "uint64", "uint8", "uint32"};
constexpr std::array<std::size_t, 5> kTypeBytes{4, 2, 8, 1, 4};

}  // namespace

std::size_t ArrayShape::row_bytes() const {
  return kTypeBytes.at(std::size_t(type)) * (dimensions.size() > 1 ? dimensions[1] : 1);
}

std::size_t ArrayShape::rows_per_chunk() const {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;
  return std::max<std::size_t>(1, chunk_bytes / row_bytes());
}

std::string ArrayShape::describe() const {
  return fmt::format("{}[{}]", kTypeNames.at(std::size_t(type)), fmt::join(dimensions, ","));
}

std::string weights_array(std::string_view parameter) { return fmt::format("model/{}", parameter); }

std::string optimizer_array(std::string_view state, std::string_view parameter) {
  return fmt::format("optimizer/{}/{}", state, parameter);
}

const ArrayShape& ArraySource::shape_of(const std::string& name) const {
  const auto found = arrays().find(name);
  if (found == arrays().end()) throw bad_input("{}: it holds no array {}", origin(), name);
  return found->second;
}

void ArraySource::expect(const std::string& name, const ArrayShape& shape) const {
  if (shape_of(name) != shape) {
    throw bad_input("{}: its array {} is {}, but must be {}", origin(), name,
                    shape_of(name).describe(), shape.describe());
  }
}

void ArraySource::visit_section(const std::string& section,
                                const std::function<void(const Json&)>& visit) const {
  if (!metadata().contains(section)) throw bad_input("{}: it holds no {}", origin(), section);
  try {
    visit(metadata().at(section));
  } catch (const Json::exception& error) {
    throw bad_input("{}: cannot read its {}: {}", origin(), section, error.what());
  }
}

void ArraySource::for_each_chunk(
    const std::string& name,
    const std::function<void(std::size_t, std::span<const std::byte>)>& visit) {
  const ArrayShape& shape = shape_of(name);
  std::vector<std::byte> chunk;
  for (std::size_t row = 0; row < shape.rows(); row += shape.rows_per_chunk()) {
    chunk.resize(std::min(shape.rows_per_chunk(), shape.rows() - row) * shape.row_bytes());
    read_rows(name, row, chunk);
    visit(row, chunk);
  }
}

}  // namespace rondo::io
