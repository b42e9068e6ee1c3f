// Random inputs and comparisons that the C++ tests share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/matrix_view.hpp"
#include "core/random.hpp"
#include "io/file.hpp"

#ifndef TEST_THINNING
#define TEST_THINNING 1
#endif

namespace rondo::test {

/// The slowest sweeps take only one of this many samples, in a build that runs under an emulator.
inline constexpr std::size_t kThinning = TEST_THINNING;

/// A random number generator that repeats for the same seed.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  std::size_t below(std::size_t bound) { return random_.below(count_++, bound); }
  bool chance(float probability) { return random_.uniform(count_++) < probability; }
  std::vector<float> normal(std::size_t size) {
    std::vector<float> values(size);
    random_.fork(count_++).fill_normal(values, 1);
    return values;
  }

 private:
  Random random_;
  std::uint64_t count_ = 0;
};

class TempFolder {
 public:
  TempFolder() {
    std::string name = std::filesystem::temp_directory_path() / "rondo-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw failure("cannot create {}", name);
    path_ = name;
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const io::Path& path() const { return path_; }
  io::File write(const std::string& name, std::string_view text) const {
    io::create_folder((path_ / name).parent_path());
    io::File file = io::File::create(path_ / name);
    file.write(0, std::as_bytes(std::span(text)));
    return file;
  }

 private:
  io::Path path_;
};

/// Returns the largest difference, relative to the largest expected value. It is infinite if there
/// is a NaN, or if the sizes differ.
template <class Actual, class Expected>
double relative_error(const Actual& actual, const Expected& expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return infinity;
  double difference = 0;
  double scale = 1e-30;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double gap = std::abs(double(actual[i]) - double(expected[i]));
    if (std::isnan(gap)) return infinity;
    difference = std::max(difference, gap);
    scale = std::max(scale, std::abs(double(expected[i])));
  }
  return difference / scale;
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  tensor.visit([&](auto view) {
    for (std::size_t i = 0; i < view.rows; ++i) {
      for (std::size_t j = 0; j < view.columns; ++j) values.push_back(float(view(i, j)));
    }
  });
  return values;
}

template <class Values>
void assign(const Tensor& tensor, const Values& values) {
  tensor.visit([&]<class T>(MatrixView<T> view) {
    for (std::size_t i = 0; i < view.rows * view.columns; ++i) {
      view(i / view.columns, i % view.columns) = T(float(values[i]));
    }
  });
}

}  // namespace rondo::test
