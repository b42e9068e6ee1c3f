// Reads NumPy's .npy and .npz files as a stream of rows, a block at a time. An .npy file holds a
// magic string, a version, the length of a header, the header as a Python dictionary, and the raw
// values. An .npz file is a zip archive of such files. A column-major array is first copied to a
// scratch file, from which each block of rows is gathered.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <map>

#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/byte_stream.hpp"
#include "io/number_rows.hpp"
#include "io/spool.hpp"

namespace rondo::io {
namespace {

constexpr std::size_t kMaxHeaderBytes = 64U << 10U;
constexpr std::size_t kBlockValues = std::size_t{1} << 20U;

template <class T>
double decode(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

/// Decodes an IEEE half-precision number: a sign, 5 bits of exponent and 10 of fraction.
double decode_half(const std::byte* bytes) {
  const auto bits = static_cast<unsigned>(decode<std::uint16_t>(bytes));
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const unsigned fraction = bits & 1023U;
  const double sign = (bits >> 15U) != 0 ? -1 : 1;
  if (exponent == 0) return sign * std::ldexp(fraction, -24);
  if (exponent == 31) return std::copysign(fraction == 0 ? HUGE_VAL : std::nan(""), sign);
  return sign * std::ldexp(fraction + 1024, exponent - 25);
}

using ValueDecoder = double (*)(const std::byte*);

/// The keys are NumPy's type codes: a kind and a size in bytes.
const std::map<std::string_view, ValueDecoder> kDecoders{
    {"b1", decode<std::uint8_t>},  {"u1", decode<std::uint8_t>},  {"u2", decode<std::uint16_t>},
    {"u4", decode<std::uint32_t>}, {"u8", decode<std::uint64_t>}, {"i1", decode<std::int8_t>},
    {"i2", decode<std::int16_t>},  {"i4", decode<std::int32_t>},  {"i8", decode<std::int64_t>},
    {"f2", decode_half},           {"f4", decode<float>},         {"f8", decode<double>}};

/// Returns the rest of the header from the value of `key` on, or nothing if the key is missing.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', std::min(header.find(key), header.size()));
  if (colon == std::string_view::npos) return {};
  return header.substr(std::min(header.find_first_not_of(' ', colon + 1), header.size()));
}

/// Opens the array named `key` in an .npz file, or an .npy file if `key` is empty.
ByteStream open_array(const Path& path, const std::string& key) {
  if (key.empty()) {
    ByteStream stream(File::open(path));
    if (!stream.next_member()) throw bad_input("{}: the file is empty", path.string());
    if (stream.is_tar()) throw bad_input("{}: is a tar archive; unpack it first", path.string());
    return stream;
  }
  npz_keys(path);  // This throws for an archive in which two arrays have one name.
  ByteStream stream = ByteStream::of_zip(File::open(path));
  while (const std::optional<std::string> member = stream.next_member()) {
    if (*member == key + ".npy") return stream;
  }
  throw bad_input("{}: it holds no array {}", path.string(), quote(key));
}

class NpyRows final : public NumberRows {
 public:
  NpyRows(const Path& path, const NpyOptions& options)
      : name_(options.key.empty() ? path.string()
                                  : fmt::format("{} ({})", path.string(), options.key)),
        stream_(open_array(path, options.key)),
        by_columns_(options.scratch_dir) {
    const std::string header = read_header();
    read_type(value_of(header, "descr"));
    const std::size_t dimensions = read_shape(value_of(header, "shape"));
    is_by_columns_ = value_of(header, "fortran_order").starts_with("True");
    if (options.holds_pairs && rows_ == 2 && dimensions == 2) {
      std::swap(rows_, columns_);
      is_by_columns_ = !is_by_columns_;
      unit_ = "column";
    }
    if (columns_ == 0) throw bad_input("{}: the array has no columns", name_);
    if (columns_ > kMaxColumns || rows_ > (std::size_t{1} << 58U) / columns_) {
      throw bad_input("{}: an array of {} × {} is too large; a row holds at most {}", name_, rows_,
                      columns_, count_of(kMaxColumns, "value"));
    }
    if (is_by_columns_) spool_all();
  }

  const std::string& name() const override { return name_; }
  std::string place() const override { return fmt::format("{}: {} {}", name_, unit_, row_ - 1); }

  std::span<const double> next() override {
    if (row_ == rows_) {
      // Only reading to the end verifies the checksum.
      if (std::array<std::byte, 1> more{}; stream_.read(more) > 0) {
        throw bad_input("{}: more data follows the array", name_);
      }
      return {};
    }
    if (row_ == block_end_) read_block();
    return std::span(block_).last((block_end_ - row_++) * columns_).first(columns_);
  }

 private:
  void read_exactly(std::span<std::byte> bytes, std::string_view what) {
    if (stream_.read(bytes) == bytes.size()) return;
    throw bad_input("{}: the file is truncated: it ends inside {}", name_, what);
  }
  void read_values(std::size_t count) {
    raw_.resize(count * item_bytes_);
    read_exactly(raw_, fmt::format("its {} × {} values", rows_, columns_));
  }

  std::string read_header() {
    std::string start(8, '\0');
    stream_.read(std::as_writable_bytes(std::span(start)));
    if (start.starts_with('\x80')) refuse_pickle();
    if (!start.starts_with("\x93NUMPY")) throw bad_input("{}: is not a NumPy array", name_);
    std::uint32_t size = 0;
    read_exactly(std::as_writable_bytes(std::span(&size, 1)).first(start[6] == 1 ? 2 : 4),
                 "its header");
    if (size > kMaxHeaderBytes) throw bad_input("{}: its header is larger than 64 KiB", name_);
    std::string header(size, '\0');
    read_exactly(std::as_writable_bytes(std::span(header)), "its header");
    return header;
  }

  [[noreturn]] void refuse_pickle() const {
    throw bad_input(
        "{}: is a pickle, which Rondo does not run; save a numeric array, with rows of one length",
        name_);
  }

  /// Parses a type such as '<f4': a byte order, a kind and a size.
  void read_type(std::string_view text) {
    text = text.substr(0, text.find_first_of(",}"));
    if (text.find('O') == 2) refuse_pickle();
    const auto found = text.size() == 5 ? kDecoders.find(text.substr(2, 2)) : kDecoders.end();
    if (found == kDecoders.end()) {
      throw bad_input("{}: its type {} is not boolean, integer or floating-point", name_,
                      quote(replace_all(std::string(text), "'", "")));
    }
    decode_ = found->second;
    item_bytes_ = text[3] - '0';
    is_big_endian_ = text[1] == '>';
  }

  /// Parses a shape such as (3, 4) or (3,), and returns the number of dimensions.
  std::size_t read_shape(std::string_view text) {
    std::string sizes(text.substr(0, text.find(')') + 1));
    std::erase_if(sizes, [](char c) { return c == ' ' || c == 'L'; });
    std::vector<std::size_t> shape;
    const char* at = sizes.data();
    while (*at == (shape.empty() ? '(' : ',') && *++at != ')') {
      const auto parsed = std::from_chars(at, sizes.data() + sizes.size(), shape.emplace_back());
      at = parsed.ec == std::errc() ? parsed.ptr : "";
    }
    if (*at != ')' || shape.size() > 2) {
      throw bad_input("{}: its shape {} is not that of a vector or a matrix", name_, quote(sizes));
    }
    rows_ = shape.empty() ? 1 : shape[0];
    columns_ = shape.size() < 2 ? 1 : shape[1];
    return shape.size();
  }

  /// Copies all values of a column-major array to `by_columns_`.
  void spool_all() {
    for (std::size_t first = 0; first < rows_ * columns_; first += kBlockValues) {
      read_values(std::min(kBlockValues, rows_ * columns_ - first));
      by_columns_.append(raw_);
    }
  }

  /// Decodes `raw_` into every `stride`-th value of the block.
  void decode_into(std::size_t first, std::size_t stride) {
    for (std::size_t byte = 0; byte < raw_.size(); byte += item_bytes_, first += stride) {
      if (is_big_endian_) std::ranges::reverse(std::span(raw_).subspan(byte, item_bytes_));
      block_[first] = decode_(&raw_[byte]);
    }
  }

  /// Fills `block_` with the rows from `row_` on, in row-major order.
  void read_block() {
    stop::check();
    const std::size_t rows = std::min(rows_ - row_, kBlockValues / columns_);
    block_end_ = row_ + rows;
    block_.resize(rows * columns_);
    if (!is_by_columns_) {
      read_values(block_.size());
      return decode_into(0, 1);
    }
    raw_.resize(rows * item_bytes_);
    for (std::size_t column = 0; column < columns_; ++column) {
      by_columns_.read((column * rows_ + row_) * item_bytes_, raw_);
      decode_into(column, columns_);
    }
  }

  std::string name_;
  std::string_view unit_ = "row";
  ByteStream stream_;
  ValueDecoder decode_ = nullptr;
  std::size_t item_bytes_ = 0;
  bool is_big_endian_ = false;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  bool is_by_columns_ = false;
  Spool<std::byte> by_columns_;

  std::vector<std::byte> raw_;
  std::vector<double> block_;
  std::size_t block_end_ = 0;
  std::size_t row_ = 0;
};

}  // namespace

std::unique_ptr<NumberRows> open_npy(const Path& path, const NpyOptions& options) {
  return std::make_unique<NpyRows>(path, options);
}

std::vector<std::string> npz_keys(const Path& path) {
  ByteStream stream = ByteStream::of_zip(File::open(path));
  std::vector<std::string> keys;
  while (const std::optional<std::string> member = stream.next_member()) {
    if (!member->ends_with(".npy")) continue;
    const std::string key = member->substr(0, member->size() - 4);
    if (std::ranges::count(keys, key) > 0)
      throw bad_input("{}: it holds two arrays named {}", path.string(), quote(key));
    keys.push_back(key);
  }
  return keys;
}

}  // namespace rondo::io
