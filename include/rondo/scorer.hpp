// Scores raw rows with a frozen click model, without MPI. Link rondo::scorer. It needs C++17.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace rondo {

/// Every fault is a `std::runtime_error`. Any number of threads may call `score` at once. They
/// share the weights, and each call runs on its caller's thread alone.
class [[gnu::visibility("default")]] Scorer {
 public:
  /// Whether a row has the label's cell, of which no use is made.
  enum class Label { absent, present };

  /// For rows with the separator and the columns of the log that the model was prepared from.
  /// `model` is a folder that `rondo ctr freeze` wrote, or a file.
  explicit Scorer(const std::string& model, Label label = Label::absent);
  /// For rows like this header line, which names their columns.
  Scorer(const std::string& model, std::string_view header);

  Scorer(Scorer && other) noexcept;
  Scorer& operator=(Scorer&& other) noexcept;
  ~Scorer();

  /// P(click) for a line of text, with or without its line end.
  float score(std::string_view row) const;
  /// The same for `count` rows, which is faster by the row. An error names the first bad one,
  /// counting from 1.
  void score(const std::string_view* rows, std::size_t count, float* probabilities) const;

  /// A model has room for `max-values` values of a multi-valued column, and leaves out the rest, as
  /// `rondo ctr infer` does. This counts those values, over all calls so far. The first row that
  /// has any also gets a warning on standard error.
  std::size_t surplus_values() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rondo
