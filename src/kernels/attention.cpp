#include "rondo/kernels/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "rondo/core/vectorize.hpp"

#include "dropout_mask.hpp"
#include "short_row.hpp"

namespace rondo::kernels {
namespace {

template <class T>
[[gnu::always_inline]] inline float head_dot(const float* a, const T* b, std::size_t width) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < width; ++j) sum += a[j] * float(b[j]);
  return sum;
}

template <class T>
[[gnu::always_inline]] inline void add_scaled(float scale, const T* from, float* to,
                                              std::size_t width) {
  for_short_row(width, [&](std::size_t j) { to[j] += scale * float(from[j]); });
}

float raw_score(const Attention& a, std::size_t target, std::size_t edge, std::size_t head) {
  return a.source_scores(a.edges.sources[edge], head) + a.target_scores(target, head);
}

float leaky_slope(float score) { return score > 0 ? 1.0F : 0.2F; }

void share_out(const Attention& a, std::size_t target, std::size_t head) {
  const Range edges = a.edges.edges_of(target);
  float largest = -std::numeric_limits<float>::infinity();
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    const float score = raw_score(a, target, edge, head);
    largest = std::max(largest, a.shares(edge, head) = score * leaky_slope(score));
  }
  float sum = 0;
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    sum += a.shares(edge, head) = std::exp(a.shares(edge, head) - largest);
  }
  const DropoutMask mask(a.dropout, target);
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    const auto draw = static_cast<std::uint32_t>((edge - edges.begin) * a.shares.columns + head);
    a.kept_shares(edge, head) = (a.shares(edge, head) /= sum) * mask[draw];
  }
}

template <class T>
RONDO_VECTORIZED void score(const Attention& a, MatrixView<T> z, Range rows,
                            MatrixView<const float> vectors, MatrixView<float> scores) {
  for (std::size_t i = rows.begin; i < rows.end; ++i) {
    if (i + kPrefetchDistance < rows.end) {
      prefetch_row(a.z.row<T>(i + kPrefetchDistance), z.columns);
    }
    const T* row = a.z.row<T>(i);
    for (std::size_t head = 0; head < vectors.rows; ++head) {
      scores(i, head) = head_dot(vectors.row(head), row + head * vectors.columns, vectors.columns);
    }
  }
}

/// The row that `edge` comes from. Asks for a later one.
template <class T>
[[gnu::always_inline]] inline const T* source_row(const Attention& a, MatrixView<T> z,
                                                  std::size_t edge) {
  if (const std::size_t ahead = edge + kPrefetchDistance; ahead < a.edges.edges) {
    prefetch_row(a.z.row<T>(a.edges.sources[ahead]), z.columns);
  }
  return a.z.row<T>(a.edges.sources[edge]);
}

template <class T>
RONDO_VECTORIZED void attend_rows(const Attention& a, MatrixView<T> z, Range targets,
                                  MatrixView<float> output) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    for (std::size_t head = 0; head < heads; ++head) share_out(a, target, head);
    float* sums = output.row(target);
    std::fill_n(sums, output.columns, 0.0F);
    const Range edges = a.edges.edges_of(target);
    for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
      const T* row = source_row(a, z, edge);
      for (std::size_t head = 0; head < heads; ++head) {
        add_scaled(a.kept_shares(edge, head), row + head * width, sums + head * width, width);
      }
    }
  }
}

template <class T>
RONDO_VECTORIZED void differentiate_scores(const Attention& a, MatrixView<T> z, Range targets,
                                           MatrixView<const float> output_gradient) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    const Range edges = a.edges.edges_of(target);
    for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
      const T* row = source_row(a, z, edge);
      for (std::size_t head = 0; head < heads; ++head) {
        const float* dy = output_gradient.row(target) + head * width;
        a.edge_gradients(edge, head) =
            a.kept_shares(edge, head) * head_dot(dy, row + head * width, width);
      }
    }
    for (std::size_t head = 0; head < heads; ++head) {
      float total = 0;
      for (std::size_t e = edges.begin; e < edges.end; ++e) total += a.edge_gradients(e, head);
      float sum = 0;
      for (std::size_t e = edges.begin; e < edges.end; ++e) {
        float& gradient = a.edge_gradients(e, head);
        gradient -= a.shares(e, head) * total;
        gradient *= leaky_slope(raw_score(a, target, e, head));
        sum += gradient;
      }
      a.target_gradients(target, head) = sum;
    }
  }
}

template <class T>
RONDO_VECTORIZED void differentiate_rows(const Attention& a, MatrixView<T> z, Range sources,
                                         const Adjacency& reversed, const std::size_t* origins,
                                         MatrixView<const float> output_gradient,
                                         MatrixView<float> z_gradient, float* vector_gradients) {
  const std::size_t width = a.source_vectors.columns;
  for (std::size_t source = sources.begin; source < sources.end; ++source) {
    std::fill_n(z_gradient.row(source), z.columns, 0.0F);
    const Range entries = reversed.edges_of(source);
    for (std::size_t head = 0; head < a.source_vectors.rows; ++head) {
      const std::size_t first = head * width;
      const T* row = z.row(source) + first;
      float* dz = z_gradient.row(source) + first;
      float as_source = 0;
      for (std::size_t entry = entries.begin; entry < entries.end; ++entry) {
        const float* dy = output_gradient.row(reversed.sources[entry]) + first;
        add_scaled(a.kept_shares(origins[entry], head), dy, dz, width);
        as_source += a.edge_gradients(origins[entry], head);
      }
      add_scaled(as_source, a.source_vectors.row(head), dz, width);
      add_scaled(as_source, row, vector_gradients + first, width);
      if (source >= a.target_gradients.rows) continue;
      const float as_target = a.target_gradients(source, head);
      add_scaled(as_target, a.target_vectors.row(head), dz, width);
      add_scaled(as_target, row, vector_gradients + z.columns + first, width);
    }
  }
}

}  // namespace

void Attention::score_sources(Range sources) const {
  z.table.visit([&](auto table) { score(*this, table, sources, source_vectors, source_scores); });
}

void Attention::attend(Range targets, MatrixView<float> output) const {
  z.table.visit([&](auto table) {
    score(*this, table, targets, target_vectors, target_scores);
    attend_rows(*this, table, targets, output);
  });
}

void Attention::backward_targets(Range targets, MatrixView<const float> output_gradient) const {
  z.table.visit([&](auto table) { differentiate_scores(*this, table, targets, output_gradient); });
}

void Attention::backward_sources(Range sources, const Adjacency& reversed,
                                 std::span<const std::size_t> origins,
                                 MatrixView<const float> output_gradient,
                                 MatrixView<float> z_gradient,
                                 std::span<float> vector_gradients) const {
  z.table.visit([&](auto table) {
    differentiate_rows(*this, table, sources, reversed, origins.data(), output_gradient, z_gradient,
                       vector_gradients.data());
  });
}

}  // namespace rondo::kernels
