// Predicts for raw rows of text, with a model that `rondo ctr freeze` wrote. It
// needs C++17 and no MPI. Link the CMake target rondo::scorer.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace rondo {

/// Holds a model in memory. Any number of threads may call `score` at once. They share the weights,
/// and each call runs only on its caller's thread. Every error is thrown as a `std::runtime_error`.
class [[gnu::visibility("default")]] Scorer {
 public:
  /// Says whether the rows include the label column. Its value is ignored.
  enum class Label { absent, present };

  /// Loads a model, for rows that have the separator and the columns of its training data. `model`
  /// is the path of a folder that `rondo ctr freeze` wrote, or of a model file.
  explicit Scorer(const std::string& model, Label label = Label::absent);
  /// Loads a model, for rows whose columns are named by the `header` line.
  Scorer(const std::string& model, std::string_view header);

  Scorer(Scorer && other) noexcept;
  Scorer& operator=(Scorer&& other) noexcept;
  ~Scorer();

  // These two are for a model with one output, and throw for any other.

  /// Returns the prediction for one line of text, with or without its line end: the probability of
  /// a click, or a quantity in the label's unit.
  float score(std::string_view row) const;
  /// Writes the probabilities for `count` rows, which is faster than scoring them one by one. An
  /// error gives the number of the first bad row, counting from 1.
  void score(const std::string_view* rows, std::size_t count, float* probabilities) const;

  /// Returns the name of each of a row's outputs. A target has one, under its own name, unless it
  /// has classes. Their probabilities are then called "target:class".
  const std::vector<std::string>& outputs() const;
  /// Writes `outputs().size()` values for each of `count` rows, one row after another.
  void predict(const std::string_view* rows, std::size_t count, float* predictions) const;

  /// Returns how many values have been dropped, over all calls so far. A model has room for
  /// `max-values` values of a multi-valued column, and drops the rest, as `rondo ctr infer` does.
  /// The first row in which that happens also causes a warning on standard error.
  std::size_t surplus_values() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rondo
