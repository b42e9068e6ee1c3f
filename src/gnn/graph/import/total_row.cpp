#include "gnn/graph/import/total_row.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"

namespace rondo::gnn {

bool names_a_total(std::string_view id) {
  constexpr std::array<std::string_view, 7> names{"total",     "totals", "grand total", "subtotal",
                                                  "total sum", "sum",    "overall"};
  if (id.ends_with(':')) id.remove_suffix(1);
  return id.size() <= 11 && !id.empty() && id.front() > '9' &&
         std::ranges::count(names, to_lower(id)) > 0;
}

void refuse_total(const NodeDraft& nodes, NodeId node, const std::string& place) {
  const FeatureDraft& draft = nodes.features;
  const std::string_view id = nodes.ids.value()[node];
  // Among a few small counts, one may equal the sum of the others by chance.
  const std::size_t fewest = names_a_total(id) ? 3 : std::max<std::size_t>(10, draft.rows() / 2);
  const std::vector<float> row = draft.row(node);
  std::vector<const ColumnDraft*> suspects;
  for (const ColumnDraft& column : draft.columns) {
    const NumberCounts::Of counts = draft.counts()[column.numbers.begin];
    if (column.numbers.size() == 1 && !counts.is_binary && counts.non_zeros >= fewest &&
        counts.most > 0 && double{row[column.numbers.begin]} == counts.most) {
      suspects.push_back(&column);
    }
  }
  if (suspects.empty()) return;
  std::vector<double> sums(suspects.size());
  draft.for_each_chunk([&](MatrixView<const float> chunk) {
    for (std::size_t i = 0; i < chunk.rows; ++i) {
      for (std::size_t k = 0; k < sums.size(); ++k) {
        const double x = chunk(i, suspects[k]->numbers.begin);
        sums[k] += std::isnan(x) ? 0 : x;
      }
    }
  });
  for (std::size_t k = 0; k < sums.size(); ++k) {
    const double own = row[suspects[k]->numbers.begin];
    if (std::abs(sums[k] - 2 * own) > 1e-4 * own) continue;
    throw bad_input("{}: {} is no node, since its {} is the sum of the other rows; remove the row",
                    place, quote(id), suspects[k]->title);
  }
}

}  // namespace rondo::gnn
