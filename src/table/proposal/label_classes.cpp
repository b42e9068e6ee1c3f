#include "table/proposal/label_classes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"
#include "table/number_encoding.hpp"

namespace rondo::table {

LabelClasses::LabelClasses(const Label& label, io::Cells cells) {
  std::vector<std::optional<float>> values;
  std::vector<double> sorted;
  for (const std::string_view cell : cells) {
    if (const std::optional<float>& value = values.emplace_back(label.parse(cell)))
      sorted.push_back(*value);
  }
  std::ranges::sort(sorted);
  const bool is_binary = label.kind == Label::Kind::binary;
  const bool is_quantity = !is_binary && label.kind != Label::Kind::multiclass;
  const auto cut_into = [&](std::size_t buckets) {
    NumberEncoding quantiles{.rule = NumberEncoding::Rule::quantiles};
    if (is_quantity) quantiles.edges = quantile_edges(sorted, buckets, 1);
    std::vector<std::int32_t> classes(values.size(), kNoClass);
    for (std::size_t row = 0; row < values.size(); ++row) {
      const std::optional<float>& value = values[row];
      if (!value) continue;
      classes[row] = is_quantity
                         ? static_cast<std::int32_t>(quantiles.bucket_of(*value).value_or(0))
                         : static_cast<std::int32_t>(*value);
    }
    return classes;
  };
  coarse = cut_into(2);
  fine = cut_into(8);

  const auto percent = [](std::size_t some, std::size_t all) {
    return 100 * static_cast<double>(some) / static_cast<double>(std::max<std::size_t>(all, 1));
  };
  if (is_binary) {
    description =
        fmt::format("{:.3g}% positive", percent(std::ranges::count(fine, 1), sorted.size()));
  } else if (!is_quantity) {
    description = "objective multiclass, with " + count_of(label.classes.all().size(), "class");
  } else if (!sorted.empty()) {
    description = fmt::format("objective {}, from {:g} to {:g}", label.objective(), sorted.front(),
                              sorted.back());
  }
  if (const double gaps = percent(cells.size() - sorted.size(), cells.size()); gaps >= 1)
    description += fmt::format("; {:.0f}% missing", gaps);
}

}  // namespace rondo::table
