// Prints the median latency of one call of the installed scorer library, in microseconds, on one
// thread. serving.py runs this program.
//
//     score_latency MODEL ROWS_A_CALL SECONDS < labelled_rows.txt
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include <rondo/scorer.hpp>

int main(int argc, char** argv) try {
  using Clock = std::chrono::steady_clock;
  if (argc != 4) throw std::runtime_error("usage: score_latency MODEL ROWS_A_CALL SECONDS < ROWS");
  const rondo::Scorer scorer(argv[1], rondo::Scorer::Label::present);
  std::vector<float> probabilities(std::stoul(argv[2]));
  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);) lines.push_back(line);
  const std::vector<std::string_view> rows(lines.begin(), lines.end());
  const std::size_t batches = rows.size() / probabilities.size();
  if (batches == 0) throw std::runtime_error("there are too few rows");

  std::vector<double> microseconds;
  for (double left = std::stod(argv[3]) * 1e6; left > 0; left -= microseconds.back()) {
    const std::size_t first = microseconds.size() % batches * probabilities.size();
    const Clock::time_point start = Clock::now();
    scorer.score(&rows[first], probabilities.size(), probabilities.data());
    microseconds.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(microseconds);
  std::cout << microseconds.at(microseconds.size() / 2) << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
