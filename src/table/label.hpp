// Describes a column that a model predicts, and reads its cells (docs/targets.md).
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/numbers.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxLabels = 64;
inline constexpr std::size_t kMaxClasses = 1000;

/// How a log spells a binary label. Without any listed, it is 0 and 1, or false and true.
struct LabelValues {
  std::vector<std::string> positive;
  std::vector<std::string> negative;

  /// Returns the form in which labels are compared: a number's value, or else lower-case text
  /// without a final full stop.
  static std::string normalized(std::string_view cell,
                                io::DecimalMark mark = io::DecimalMark::point);

  bool are_listed() const { return !positive.empty() || !negative.empty(); }
  /// Returns whether a cell means "clicked", or nothing if it is no label.
  std::optional<bool> parse(std::string_view cell,
                            io::DecimalMark mark = io::DecimalMark::point) const;
};

/// The names of a label's classes, which are compared as `LabelValues` are.
class ClassNames {
 public:
  /// Appends a class. Returns false if it has one already that compares equal.
  bool add(const std::string& name);
  const std::vector<std::string>& all() const { return names_; }
  std::optional<std::size_t> find(std::string_view cell, io::DecimalMark mark) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> numbers_;  // It has both spellings of each name.
};

struct Label {
  /// What the cells hold. Each kind has the name of the objective that suits it.
  enum class Kind {
    binary,
    soft,        ///< A number from 0 to 1.
    multiclass,  ///< The name of a class.
    regression,  ///< Any number.
    tweedie,     ///< A number of 0 or more.
  };

  static const std::map<std::string, Kind>& kinds();
  const std::string& objective() const;

  /// Returns a cell's value, which for a class is its number, or nothing if the cell is no label.
  std::optional<float> parse(std::string_view cell,
                             io::DecimalMark mark = io::DecimalMark::point) const;
  /// Returns words to follow such a cell in a message, such as "is neither 0 nor 1".
  std::string complaint(std::string_view cell, io::DecimalMark mark = io::DecimalMark::point) const;
  /// Returns a cell that `parse` turns into this value.
  std::string spell(float value) const;

  std::string name{};
  Kind kind = Kind::binary;
  LabelValues values{};
  ClassNames classes{};
  /// How many labels come before it among a file's columns. The targets may have another order.
  std::size_t place = 0;
};

/// What is fitted to a label, from a sample of the training rows.
struct LabelEncoding {
  double mean = 0;
  double deviation = 1;
  std::vector<std::size_t> class_sizes{};
  double present = 1;  ///< The share of the rows that have it.
};

}  // namespace rondo::table
