#include "kernels/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/buffer.hpp"
#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/logistic.hpp"

namespace rondo::kernels {
namespace {

template <class A, class T>
[[gnu::always_inline]] inline float head_dot(const A* a, const T* b, std::size_t width) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < width; ++j) sum += float(a[j]) * float(b[j]);
  return sum;
}

template <class T>
[[gnu::always_inline]] inline void add_scaled(float scale, const T* from, float* to,
                                              std::size_t width) {
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) to[j] += scale * float(from[j]);
}

/// Computes the coefficients of the targets' edges, before and after dropout. It takes two sweeps,
/// so that one vectorised call between them can exponentiate all the scores.
void edge_softmax(const Attention& a, Range targets) {
  const std::size_t heads = a.coefficients.columns;
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    const Range edges = a.edges.edges_of(target);
    for (std::size_t edge = edges.begin + kPrefetchDistance;
         edge < std::min(edges.end + kPrefetchDistance, a.edges.edges); ++edge) {
      __builtin_prefetch(a.source_scores.row(a.edges.sources[edge]));
    }
    for (std::size_t head = 0; head < heads; ++head) {
      float largest = -std::numeric_limits<float>::infinity();
      for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
        const float score = a.raw_score(target, edge, head);
        largest = std::max(largest, a.coefficients(edge, head) =
                                        std::max(score, Attention::kNegativeSlope * score));
      }
      for (std::size_t edge = edges.begin; edge < edges.end; ++edge)
        a.coefficients(edge, head) -= largest;
    }
  }
  exponentiate({a.coefficients.row(a.edges.starts[targets.begin]),
                a.coefficients.row(a.edges.starts[targets.end])});
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    const Range edges = a.edges.edges_of(target);
    const DropoutMask mask(a.dropout, target);
    for (std::size_t head = 0; head < heads; ++head) {
      float sum = 0;
      for (std::size_t edge = edges.begin; edge < edges.end; ++edge)
        sum += a.coefficients(edge, head) *= a.edges.weights[edge];
      for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
        const auto draw = static_cast<std::uint32_t>((edge - edges.begin) * heads + head);
        a.kept_coefficients(edge, head) =
            (a.coefficients(edge, head) /= sum) * (a.dropout.rate > 0 ? mask[draw] : 1);
      }
    }
  }
}

/// Sets scores[i, head] to the dot product of the head's vector and its part of z[i, :].
template <class T>
RONDO_VECTORIZED void score(const IndexedRows& z, Range rows, MatrixView<const float> vectors,
                            MatrixView<float> scores) {
  for (std::size_t i = rows.begin; i < rows.end; ++i) {
    if (i + kPrefetchDistance < rows.end) {
      prefetch_long_row(z.row<T>(i + kPrefetchDistance), z.table.columns);
    }
    const T* row = z.row<T>(i);
    for (std::size_t head = 0; head < vectors.rows; ++head) {
      scores(i, head) = head_dot(vectors.row(head), row + head * vectors.columns, vectors.columns);
    }
  }
}

/// Returns the row of `edge`'s source, and prefetches that of a later edge.
template <class T>
[[gnu::always_inline]] inline const T* source_row(const Attention& a, MatrixView<T> z,
                                                  std::size_t edge) {
  if (const std::size_t ahead = edge + kPrefetchDistance; ahead < a.edges.edges) {
    prefetch_long_row(a.z.row<T>(a.edges.sources[ahead]), z.columns);
  }
  return a.z.row<T>(a.edges.sources[edge]);
}

template <class T>
RONDO_VECTORIZED void attend_rows(const Attention& a, MatrixView<T> z, Range targets,
                                  MatrixView<float> output) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    float* sums = output.row(target);
    std::fill_n(sums, output.columns, 0.0F);
    const Range edges = a.edges.edges_of(target);
    for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
      const T* row = source_row(a, z, edge);
      for (std::size_t head = 0; head < heads; ++head) {
        add_scaled(a.kept_coefficients(edge, head), row + head * width, sums + head * width, width);
      }
    }
  }
}

/// Goes back through the weighted sum, dropout, the softmax and LeakyReLU, to each edge's raw
/// score, and from the sum of those to the target's row and the target vectors.
template <class T>
RONDO_VECTORIZED void differentiate_scores(const Attention& a, MatrixView<T> z, Range targets,
                                           MatrixView<T> output_gradient,
                                           MatrixView<T> target_z_gradient,
                                           float* vector_gradients) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  for (std::size_t target = targets.begin; target < targets.end; ++target) {
    const Range edges = a.edges.edges_of(target);
    for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
      const T* row = source_row(a, z, edge);
      for (std::size_t head = 0; head < heads; ++head) {
        const T* dy = output_gradient.row(target) + head * width;
        a.edge_gradients(edge, head) =
            a.kept_coefficients(edge, head) * head_dot(dy, row + head * width, width);
      }
    }
    for (std::size_t head = 0; head < heads; ++head) {
      float total = 0;
      for (std::size_t e = edges.begin; e < edges.end; ++e) total += a.edge_gradients(e, head);
      float sum = 0;
      for (std::size_t e = edges.begin; e < edges.end; ++e) {
        float& gradient = a.edge_gradients(e, head);
        gradient -= a.coefficients(e, head) * total;
        gradient *= Attention::leaky_slope(a.raw_score(target, e, head));
        sum += gradient;
      }
      const std::size_t first = head * width;
      add_scaled(sum, a.target_z.row<T>(target) + first, vector_gradients + first, width);
      const float* vector = a.target_vectors.row(head);
      T* dz = target_z_gradient.row(target) + first;
#pragma omp simd
      for (std::size_t j = 0; j < width; ++j) round_into(dz[j], sum * vector[j]);
    }
  }
}

/// Adds up the two parts of a source's gradient: from its score, and from the weighted sums that it
/// entered.
template <class T>
RONDO_VECTORIZED void differentiate_rows(const Attention& a, MatrixView<T> z, Range sources,
                                         const Adjacency& reversed, const std::size_t* edge_ids,
                                         MatrixView<T> output_gradient, MatrixView<T> z_gradient,
                                         float* vector_gradients) {
  const std::size_t width = a.source_vectors.columns;
  Buffer<float> sums(z.columns);
  for (std::size_t source = sources.begin; source < sources.end; ++source) {
    const Range entries = reversed.edges_of(source);
    for (std::size_t ahead = entries.begin + kPrefetchDistance;
         ahead < std::min(entries.end + kPrefetchDistance, reversed.edges); ++ahead) {
      prefetch_long_row(output_gradient.row(reversed.sources[ahead]), z.columns);
      __builtin_prefetch(a.kept_coefficients.row(edge_ids[ahead]));
      __builtin_prefetch(a.edge_gradients.row(edge_ids[ahead]));
    }
    for (std::size_t head = 0; head < a.source_vectors.rows; ++head) {
      const std::size_t first = head * width;
      const T* row = z.row(source) + first;
      float* dz = &sums[first];
      float as_source = 0;
      for (std::size_t entry = entries.begin; entry < entries.end; ++entry)
        as_source += a.edge_gradients(edge_ids[entry], head);
      const float* vector = a.source_vectors.row(head);
#pragma omp simd
      for (std::size_t j = 0; j < width; ++j) dz[j] = as_source * vector[j];
      for (std::size_t entry = entries.begin; entry < entries.end; ++entry) {
        add_scaled(a.kept_coefficients(edge_ids[entry], head),
                   output_gradient.row(reversed.sources[entry]) + first, dz, width);
      }
      add_scaled(as_source, row, vector_gradients + first, width);
    }
    T* result = z_gradient.row(source);
#pragma omp simd
    for (std::size_t j = 0; j < z.columns; ++j) round_into(result[j], sums[j]);
  }
}

}  // namespace

void score_sources(const Attention& a, Range sources) {
  a.z.table.visit(
      [&]<class T>(MatrixView<T>) { score<T>(a.z, sources, a.source_vectors, a.source_scores); });
}

void attend(const Attention& a, Range targets, MatrixView<float> output) {
  a.z.table.visit([&]<class T>(MatrixView<T> table) {
    score<T>(a.target_z, targets, a.target_vectors, a.target_scores);
    edge_softmax(a, targets);
    attend_rows(a, table, targets, output);
  });
}

void attend_backward_targets(const Attention& a, Range targets, const Tensor& output_gradient,
                             const Tensor& target_z_gradient, std::span<float> vector_gradients) {
  a.z.table.visit([&]<class T>(MatrixView<T> table) {
    differentiate_scores(a, table, targets, output_gradient.as<T>(), target_z_gradient.as<T>(),
                         vector_gradients.data());
  });
}

void attend_backward_sources(const Attention& a, Range sources, const Adjacency& reversed,
                             std::span<const std::size_t> edge_ids, const Tensor& output_gradient,
                             const Tensor& z_gradient, std::span<float> vector_gradients) {
  a.z.table.visit([&]<class T>(MatrixView<T> table) {
    differentiate_rows(a, table, sources, reversed, edge_ids.data(), output_gradient.as<T>(),
                       z_gradient.as<T>(), vector_gradients.data());
  });
}

}  // namespace rondo::kernels
