// Prints the predictions for each line of standard input. Four threads share one model.
//
//     score infer_model [--labelled | --header] < rows.txt
#include <algorithm>
#include <cstdio>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include <rondo/scorer.hpp>

namespace {

rondo::Scorer open_scorer(const std::string& model, const std::string& option) {
  using Label = rondo::Scorer::Label;
  if (option != "--header")
    return rondo::Scorer(model, option == "--labelled" ? Label::present : Label::absent);
  std::string header;
  std::getline(std::cin, header);
  return {model, header};
}

void score_input(const rondo::Scorer& scorer) {
  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);) lines.push_back(line);
  const std::vector<std::string_view> rows(lines.begin(), lines.end());
  const std::size_t width = scorer.outputs().size();
  std::vector<float> predictions(rows.size() * width);

  const std::size_t share = rows.size() / 4 + 1;
  std::vector<std::future<void>> calls;
  for (std::size_t first = 0; first < rows.size(); first += share) {
    calls.push_back(std::async(std::launch::async, [&, first] {
      scorer.predict(&rows[first], std::min(share, rows.size() - first),
                     &predictions[first * width]);
    }));
  }
  for (std::future<void>& call : calls) call.get();
  for (std::size_t i = 0; i < predictions.size(); ++i)
    std::printf("%.9g%c", predictions[i], (i + 1) % width == 0 ? '\n' : '\t');
}

}  // namespace

int main(int argc, char** argv) {
  const std::string option = argc == 3 ? argv[2] : "";
  if (argc != 2 && option != "--labelled" && option != "--header") {
    std::cerr << "usage: score MODEL [--labelled | --header] < ROWS\n";
    return 2;
  }
  try {
    score_input(open_scorer(argv[1], option));
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
