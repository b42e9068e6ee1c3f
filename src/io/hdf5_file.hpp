// A thin wrapper around HDF5's C interface, for files of contiguous numeric datasets with text
// attributes. It makes every HDF5 call of the program, and is private to the io module. Threads
// take turns in it, because HDF5 may have been built without locks.
#pragma once

#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include <hdf5.h>

#include "io/array_file.hpp"

namespace rondo::io {

/// Every error names the file. An invalid file is reported as `Damage`, and a failed system call
/// as a failure.
class Hdf5File {
 public:
  /// Opens an existing file for reading.
  explicit Hdf5File(const Path& path) : name_(path), is_writing_(false), file_(open(path)) {}
  /// Creates a file at `path`. Messages call it `name`, which is its final path.
  Hdf5File(const Path& path, const Path& name)
      : name_(name), is_writing_(true), file_(create(path)) {}

  /// Closes the file and reports the errors of buffered writes, which the destructor would ignore.
  void close() {
    const std::scoped_lock turn(mutex_);
    check(H5Fclose(file_.release()));
  }

  // In the four functions for attributes, `object` is "/" or the name of a dataset. The getters
  // return nothing if the attribute is missing or is not a single value.

  void set_text(const std::string& object, const char* attribute, const std::string& text) {
    const std::scoped_lock turn(mutex_);
    // The string has a fixed length, because HDF5 keeps other strings in a heap without a checksum.
    const Handle type = own(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, text.size() + 1));
    check(H5Tset_cset(type, H5T_CSET_UTF8));
    set_attribute(object, attribute, type, text.c_str());
  }

  void set_integer(const std::string& object, const char* attribute, int value) {
    const std::scoped_lock turn(mutex_);
    set_attribute(object, attribute, H5T_NATIVE_INT, &value);
  }

  std::optional<std::string> text(const std::string& object, const char* attribute) const {
    const std::scoped_lock turn(mutex_);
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

  std::optional<int> integer(const std::string& object, const char* attribute) const {
    const std::scoped_lock turn(mutex_);
    const std::optional<Handle> opened = scalar_attribute(object, attribute);
    if (!opened) return {};
    int value = 0;
    check(H5Aread(*opened, H5T_NATIVE_INT, &value));
    return value;
  }

  /// Creates a dataset, and any groups in its path that do not exist yet.
  void create_dataset(const std::string& name, const ArrayShape& shape) {
    const std::scoped_lock turn(mutex_);
    for (auto end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
      const std::string group = name.substr(0, end);
      if (check(H5Lexists(file_, group.c_str(), H5P_DEFAULT)) > 0) continue;
      own(H5Gcreate2(file_, group.c_str(), H5P_DEFAULT, untimed(H5P_GROUP_CREATE), H5P_DEFAULT));
    }
    const std::vector<hsize_t> sizes(shape.dimensions.begin(), shape.dimensions.end());
    const Handle space = own(H5Screate_simple(int(sizes.size()), sizes.data(), nullptr));
    own(H5Dcreate2(file_, name.c_str(), native_type(shape.type), space, H5P_DEFAULT,
                   untimed(H5P_DATASET_CREATE), H5P_DEFAULT));
  }

  /// Moves whole rows of a dataset, from `first_row` on. `call` is `H5Dread` or `H5Dwrite`.
  template <class Call, class Byte>
  void transfer_rows(Call call, const std::string& name, const ArrayShape& shape,
                     std::size_t first_row, std::span<Byte> rows) const {
    const std::scoped_lock turn(mutex_);
    if (rows.empty()) return;
    const Handle dataset = open_dataset(name);
    const std::array<hsize_t, 2> start{first_row, 0};
    const std::array<hsize_t, 2> count{rows.size() / shape.row_bytes(), shape.dimensions.back()};
    const Handle slab = own(H5Dget_space(dataset));
    check(H5Sselect_hyperslab(slab, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    const hsize_t elements = check(H5Sget_select_npoints(slab));
    const Handle memory = own(H5Screate_simple(1, &elements, nullptr));
    check(call(dataset, native_type(shape.type), memory, slab, H5P_DEFAULT, rows.data()));
  }

  /// Lists all datasets. Throws if they claim more bytes than the file has, or lie in other files.
  ArrayShapes datasets() const {
    const std::scoped_lock turn(mutex_);
    std::vector<std::string> links;
    const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* out) -> herr_t {
      auto& names = *static_cast<std::vector<std::string>*>(out);
      if (link->type != H5L_TYPE_HARD || names.size() == kMaxLinks) return -1;
      names.emplace_back(name);
      return 0;
    };
    check(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, collect, &links));

    hsize_t bytes_left = 0;
    check(H5Fget_filesize(file_, &bytes_left));
    ArrayShapes shapes;
    for (const std::string& name : links) {
      if (H5Iget_type(own(H5Oopen(file_, name.c_str(), H5P_DEFAULT))) != H5I_DATASET) continue;
      const ArrayShape& shape = shapes[name] = shape_of(name);
      if (shape.dimensions.back() > bytes_left || shape.row_bytes() == 0 ||
          shape.rows() > bytes_left / shape.row_bytes()) {
        fail(name + " has an impossible size");
      }
      bytes_left -= shape.rows() * shape.row_bytes();
    }
    return shapes;
  }

  /// Returns the byte offset of a dataset's first row, or `HADDR_UNDEF` if the dataset is empty.
  haddr_t offset_of(const std::string& name) const {
    const std::scoped_lock turn(mutex_);
    return H5Dget_offset(open_dataset(name));
  }

 private:
  static constexpr std::size_t kMaxAttributeBytes = std::size_t{16} << 20U;
  static constexpr std::size_t kMaxLinks = 100'000;

  /// Owns an HDF5 identifier of any kind.
  class Handle {
   public:
    explicit Handle(hid_t id) : id_(id) {}
    Handle(Handle&& other) noexcept : id_(other.release()) {}
    ~Handle() {
      const std::scoped_lock turn(mutex_);
      if (id_ >= 0) H5Idec_ref(id_);
    }
    operator hid_t() const { return id_; }
    hid_t release() { return std::exchange(id_, -1); }

   private:
    hid_t id_;
  };

  static hid_t native_type(ElementType type) {
    const std::array types{H5T_NATIVE_FLOAT, H5T_NATIVE_UINT16, H5T_NATIVE_UINT64, H5T_NATIVE_UINT8,
                           H5T_NATIVE_UINT32};
    return types.at(static_cast<std::size_t>(type));
  }

  [[noreturn]] void fail(std::string_view cause) const {
    if (is_writing_) throw failure("{}: cannot write: {}", name_, cause);
    throw Damage(
        bad_input("{}: the file is damaged, or Rondo did not write it ({})", name_, cause));
  }

  /// Throws the innermost entry of HDF5's error stack. If that quotes a message of the system, a
  /// read or a write has failed, which says nothing about the file's contents.
  [[noreturn]] void fail_with_library_error() const {
    std::string text = "unknown cause";
    const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
      if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(out) = entry->desc;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
    constexpr std::string_view marker = "error message = '";
    const std::size_t at = text.find(marker);
    if (at == std::string::npos) fail(text.substr(0, text.find('\n')));
    text.erase(0, at + marker.size());
    throw failure("{}: cannot {}: {}", name_, is_writing_ ? "write" : "read",
                  text.substr(0, text.find('\'')));
  }

  /// Returns the result of an HDF5 call, or throws if it is negative.
  template <class Result>
  Result check(Result result) const {
    if (result < 0) fail_with_library_error();
    return result;
  }

  Handle own(hid_t id) const { return Handle(check(id)); }

  /// Configures the library, and returns the properties with which every file is opened.
  Handle access_properties() const {
    // HDF5's exit handler crashes on a file that failed to close, as one on a full disk does.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    Handle access = own(H5Pcreate(H5P_FILE_ACCESS));
    // File locks fail on Lustre and NFS. None is needed, as a file is renamed only when complete.
    check(H5Pset_file_locking(access, false, true));
    return access;
  }

  /// Returns creation properties without time stamps, so that equal contents give equal files.
  Handle untimed(hid_t property_class) const {
    Handle properties = own(H5Pcreate(property_class));
    check(H5Pset_obj_track_times(properties, false));
    return properties;
  }

  Handle open(const Path& path) const {
    const std::scoped_lock turn(mutex_);
    File::open(path);  // This gives a plainer message than HDF5 if the file is missing.
    const Handle access = access_properties();
    return own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  }

  Handle create(const Path& path) const {
    const std::scoped_lock turn(mutex_);
    const Handle access = access_properties();
    // Format 1.8 added checksums to HDF5's own structures, and every current library reads 1.10.
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
    // Without a data buffer, a full disk fails in H5Dwrite and not later, when the dataset closes.
    check(H5Pset_sieve_buf_size(access, 0));
    return own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, untimed(H5P_FILE_CREATE), access));
  }

  Handle open_dataset(const std::string& name) const {
    return own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
  }

  void set_attribute(const std::string& object, const char* name, hid_t type, const void* value) {
    const Handle space = own(H5Screate(H5S_SCALAR));
    const Handle created = own(H5Acreate_by_name(file_, object.c_str(), name, type, space,
                                                 H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(created, type, value));
  }

  std::optional<Handle> scalar_attribute(const std::string& object, const char* name) const {
    if (check(H5Aexists_by_name(file_, object.c_str(), name, H5P_DEFAULT)) == 0) return {};
    Handle opened = own(H5Aopen_by_name(file_, object.c_str(), name, H5P_DEFAULT, H5P_DEFAULT));
    if (H5Sget_simple_extent_npoints(own(H5Aget_space(opened))) != 1) return {};
    return opened;
  }

  ArrayShape shape_of(const std::string& name) const {
    const Handle dataset = open_dataset(name);
    const Handle properties = own(H5Dget_create_plist(dataset));
    if (H5Pget_layout(properties) != H5D_CONTIGUOUS || H5Pget_external_count(properties) != 0)
      fail(name + " is not stored contiguously");
    const Handle space = own(H5Dget_space(dataset));
    std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));

    const Handle stored = own(H5Dget_type(dataset));
    using enum ElementType;
    for (const ElementType type : {float32, uint8, uint16, uint32, uint64}) {
      if ((sizes.size() == 1 || sizes.size() == 2) && H5Tequal(stored, native_type(type)) > 0)
        return {type, {sizes.begin(), sizes.end()}};
    }
    fail(name + " has an unknown type or shape");
  }

  static inline std::recursive_mutex mutex_;

  std::string name_;
  bool is_writing_;
  Handle file_;
};

}  // namespace rondo::io
