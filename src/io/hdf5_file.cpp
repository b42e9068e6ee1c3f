#include "io/hdf5_file.hpp"

#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

#include <hdf5.h>

namespace rondo::io {
namespace {

static_assert(std::is_same_v<hid_t, std::int64_t>);

constexpr std::size_t kMaxAttributeBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxLinks = 100'000;

void start_library() {
  // HDF5's exit handler crashes on a file that failed to close, as one on a full disk does.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

hid_t native_type(ElementType type) {
  const std::array types{H5T_NATIVE_FLOAT, H5T_NATIVE_UINT16, H5T_NATIVE_UINT64, H5T_NATIVE_UINT8,
                         H5T_NATIVE_UINT32};
  return types.at(static_cast<std::size_t>(type));
}

struct Cause {
  std::string text;
  bool is_systems = false;  // A read or a write has failed, which says nothing of the contents.
};

/// The innermost entry of HDF5's error stack, or just the system's message if it quotes one.
Cause last_error() {
  std::string text = "unknown cause";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* result) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(result) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
  constexpr std::string_view marker = "error message = '";
  const std::size_t at = text.find(marker);
  if (at == std::string::npos) return {text.substr(0, text.find('\n'))};
  text.erase(0, at + marker.size());
  return {text.substr(0, text.find('\'')), true};
}

}  // namespace

Hdf5File::Handle::~Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

void Hdf5File::fail(std::string_view cause) const {
  if (writing_) throw failure("{}: cannot write: {}", name_, cause);
  throw Damage(bad_input("{}: the file is damaged, or Rondo did not write it ({})", name_, cause));
}

template <class Result>
Result Hdf5File::check(Result result) const {
  if (result >= 0) return result;
  const Cause cause = last_error();
  if (cause.is_systems && !writing_) throw failure("{}: cannot read: {}", name_, cause.text);
  fail(cause.text);
}

Hdf5File::Handle Hdf5File::own(Id id) const { return Handle(check(id)); }

Hdf5File Hdf5File::create(const Path& path, std::string name) {
  return {path, std::move(name), true};
}

Hdf5File Hdf5File::open(const Path& path) {
  File::open(path);  // For its plainer message about a missing file.
  return {path, path.string(), false};
}

Hdf5File::Hdf5File(const Path& path, std::string name, bool writing)
    : name_(std::move(name)), writing_(writing), file_(open_or_create(path)) {}

Hdf5File::Handle Hdf5File::open_or_create(const Path& path) const {
  start_library();
  const Handle access = own(H5Pcreate(H5P_FILE_ACCESS));
  // Locks fail on Lustre and NFS, and a file has one writer, before it has its name.
  check(H5Pset_file_locking(access, false, true));
  if (!writing_) return own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  // From 1.8 HDF5 checksums its own structures; up to 1.10 every current library reads the file.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
  // Unbuffered data makes a full disk fail in H5Dwrite, not later when the dataset closes.
  check(H5Pset_sieve_buf_size(access, 0));
  return own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, untimed(H5P_FILE_CREATE), access));
}

/// Without time stamps, equal contents give equal files.
Hdf5File::Handle Hdf5File::untimed(Id property_class) const {
  Handle properties = own(H5Pcreate(property_class));
  check(H5Pset_obj_track_times(properties, false));
  return properties;
}

void Hdf5File::close() { check(H5Fclose(file_.release())); }

void Hdf5File::set_attribute(const std::string& object, const char* attribute, Id type,
                             const void* value) {
  const Handle space = own(H5Screate(H5S_SCALAR));
  const Handle created = own(H5Acreate_by_name(file_, object.c_str(), attribute, type, space,
                                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(created, type, value));
}

void Hdf5File::set_text(const std::string& object, const char* attribute, const std::string& text) {
  // Of fixed length: variable-length strings live in a heap that has no checksum.
  const Handle type = own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, text.size() + 1));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  set_attribute(object, attribute, type, text.c_str());
}

void Hdf5File::set_integer(const std::string& object, const char* attribute, int value) {
  set_attribute(object, attribute, H5T_NATIVE_INT, &value);
}

std::optional<Hdf5File::Handle> Hdf5File::scalar_attribute(const std::string& object,
                                                           const char* attribute) const {
  if (check(H5Aexists_by_name(file_, object.c_str(), attribute, H5P_DEFAULT)) == 0) return {};
  Handle opened = own(H5Aopen_by_name(file_, object.c_str(), attribute, H5P_DEFAULT, H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(own(H5Aget_space(opened))) != 1) return {};
  return opened;
}

std::optional<std::string> Hdf5File::text(const std::string& object, const char* attribute) const {
  const std::optional<Handle> opened = scalar_attribute(object, attribute);
  if (!opened) return {};
  const Handle type = own(H5Aget_type(*opened));
  const std::size_t size = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0) return {};
  if (size > kMaxAttributeBytes) fail("an attribute is larger than 16 MiB");
  std::string value(size, '\0');
  check(H5Aread(*opened, type, value.data()));
  value.resize(std::strlen(value.c_str()));
  return value;
}

std::optional<int> Hdf5File::integer(const std::string& object, const char* attribute) const {
  const std::optional<Handle> opened = scalar_attribute(object, attribute);
  if (!opened) return {};
  int value = 0;
  check(H5Aread(*opened, H5T_NATIVE_INT, &value));
  return value;
}

void Hdf5File::create_dataset(const std::string& name, const ArrayShape& shape) {
  for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    const std::string group = name.substr(0, end);
    if (check(H5Lexists(file_, group.c_str(), H5P_DEFAULT)) > 0) continue;
    own(H5Gcreate2(file_, group.c_str(), H5P_DEFAULT, untimed(H5P_GROUP_CREATE), H5P_DEFAULT));
  }
  const std::vector<hsize_t> dimensions(shape.dimensions.begin(), shape.dimensions.end());
  const Handle space =
      own(H5Screate_simple(static_cast<int>(dimensions.size()), dimensions.data(), nullptr));
  own(H5Dcreate2(file_, name.c_str(), native_type(shape.type), space, H5P_DEFAULT,
                 untimed(H5P_DATASET_CREATE), H5P_DEFAULT));
}

Hdf5File::Handle Hdf5File::select_rows(Id dataset, const ArrayShape& shape, std::size_t first_row,
                                       std::size_t bytes) const {
  const std::array<hsize_t, 2> start{first_row, 0};
  const std::array<hsize_t, 2> count{bytes / shape.row_bytes(), shape.dimensions.back()};
  Handle space = own(H5Dget_space(dataset));
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  return space;
}

Hdf5File::Handle Hdf5File::flat_space(Id selection) const {
  const hsize_t elements = check(H5Sget_select_npoints(selection));
  return own(H5Screate_simple(1, &elements, nullptr));
}

void Hdf5File::write_rows(const std::string& name, const ArrayShape& shape, std::size_t first_row,
                          std::span<const std::byte> rows) {
  if (rows.empty()) return;
  const Handle dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
  const Handle selection = select_rows(dataset, shape, first_row, rows.size());
  check(H5Dwrite(dataset, native_type(shape.type), flat_space(selection), selection, H5P_DEFAULT,
                 rows.data()));
}

void Hdf5File::read_rows(const std::string& name, const ArrayShape& shape, std::size_t first_row,
                         std::span<std::byte> rows) const {
  if (rows.empty()) return;
  const Handle dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
  const Handle selection = select_rows(dataset, shape, first_row, rows.size());
  check(H5Dread(dataset, native_type(shape.type), flat_space(selection), selection, H5P_DEFAULT,
                rows.data()));
}

ArrayShape Hdf5File::shape_of(const std::string& name, std::uint64_t file_bytes) const {
  const Handle dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
  const Handle properties = own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(properties) != H5D_CONTIGUOUS || H5Pget_external_count(properties) != 0) {
    fail(name + " is not stored contiguously");
  }
  const Handle space = own(H5Dget_space(dataset));
  std::vector<hsize_t> dimensions(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, dimensions.data(), nullptr));

  const Handle stored = own(H5Dget_type(dataset));
  for (const auto type : {ElementType::float32, ElementType::uint8, ElementType::uint16,
                          ElementType::uint32, ElementType::uint64}) {
    if (dimensions.empty() || dimensions.size() > 2 || H5Tequal(stored, native_type(type)) <= 0) {
      continue;
    }
    ArrayShape shape{type, {dimensions.begin(), dimensions.end()}};
    if (dimensions.back() > file_bytes || shape.row_bytes() == 0 ||
        shape.rows() > file_bytes / shape.row_bytes()) {
      fail(name + " has an impossible size");
    }
    return shape;
  }
  fail(name + " has an unknown type or shape");
}

std::optional<std::uint64_t> Hdf5File::offset_of(const std::string& name) const {
  const haddr_t offset = H5Dget_offset(own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT)));
  if (offset == HADDR_UNDEF) return std::nullopt;
  return offset;
}

ArrayShapes Hdf5File::datasets() const {
  std::vector<std::string> links;
  const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* result) -> herr_t {
    auto& names = *static_cast<std::vector<std::string>*>(result);
    if (link->type != H5L_TYPE_HARD || names.size() == kMaxLinks) return -1;
    names.emplace_back(name);
    return 0;
  };
  check(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, collect, &links));

  hsize_t file_bytes = 0;
  check(H5Fget_filesize(file_, &file_bytes));
  ArrayShapes shapes;
  for (const std::string& name : links) {
    if (H5Iget_type(own(H5Oopen(file_, name.c_str(), H5P_DEFAULT))) != H5I_DATASET) continue;
    const ArrayShape& shape = shapes[name] = shape_of(name, file_bytes);
    file_bytes -= shape.rows() * shape.row_bytes();
  }
  return shapes;
}

}  // namespace rondo::io
