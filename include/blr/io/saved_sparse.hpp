#pragma once

// A sparse model: its prior and its rows. The factor is not saved; the first query makes it again.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "blr/io/formats.hpp"
#include "blr/models/sparse_regression.hpp"

namespace blr::inline BLR_ABI::detail {

/// A list whose length is known. Nothing is allocated until the input is known to hold it.
template <Archive A, class Values>
void transfer_list(A& archive, Values& values, Index count) {
  if constexpr (A::is_reading) {
    archive.template expect<typename Values::value_type>(count);
    values.resize(count);
  }
  archive.numbers(values.data(), count);
}

/// A list of records, each of which takes at least one integer's bytes.
template <Archive A, class Records, class Transfer>
void transfer_records(A& archive, Records& records, const Transfer& transfer) {
  Index count = records.size();
  archive.field(count);
  if constexpr (A::is_reading) {
    archive.template expect<std::int64_t>(count);
    records.resize(count);
  }
  for (auto& record : records) transfer(record);
}

template <Real T>
void transfer_sparse_prior(Archive auto& archive, auto& prior, Index size) {
  Index end = 0;
  Index listed = 0;
  transfer_records(archive, prior.runs, [&](auto& run) {
    archive.fields(run.end, run.precision, run.mean);
    archive.require(check_count("the end of a run of the prior", run.end, end + 1, size));
    const bool is_usual = run.precision >= min_reliable<T> && run.precision <= max_trace<T>;
    const bool is_special = run.precision == 0 || (run.precision > 0 && std::isinf(run.precision));
    archive.require(check_that(is_usual ? std::isfinite(run.mean) : is_special && run.mean == 0,
                               "a prior precision or mean", " is out of range"));
    listed += run.precision == 0 ? run.end - end : 0;
    end = run.end;
  });
  archive.require(check_size("the size of the prior", end, "it must equal the map's,", size));
  end = 0;
  transfer_records(archive, prior.blocks, [&](auto& blocks) {
    archive.fields(blocks.first, blocks.repeats, blocks.root);
    const Index width = blocks.root.cols();
    archive.require(check_count("the start of a block", blocks.first, end, size - 1));
    archive.require(check_count("the rank of a block", blocks.root.rows(), 1, width));
    const auto& run = prior.at(blocks.first);
    const Index room = run.precision == 0 ? (run.end - blocks.first) / width : 0;
    archive.require(check_count("the number of blocks", blocks.repeats, 1, room));
    archive.require(check_finite("the log determinant of a block", blocks.log_determinant()));
    end = blocks.first + blocks.repeats * width;
    const Index most = (max_sparse_rows - listed) / blocks.root.size();
    archive.require(check_count("the number of blocks", blocks.repeats, 1, most));
    listed += blocks.repeats * blocks.root.size();
  });
  // Flat weights and blocks take memory with no rows. A byte for each ties that to the file's size.
  List<unsigned char> padding(archive.is_reading ? 0 : listed);
  transfer_list(archive, padding, listed);
}

template <Archive A, Real T>
void transfer_sparse_rows(A& archive, SparseBatch<T>& rows, Index size) {
  Index count = rows.rows();
  archive.field(count);
  transfer_list(archive, rows.targets, count);
  transfer_list(archive, rows.weights, count);
  if constexpr (A::is_reading) rows.starts.resize(count + 1);
  for (Index i = 0; i < count; ++i) {
    archive.field(rows.starts[i + 1]);
    archive.require(check_count("the end of a row", rows.starts[i + 1], rows.starts[i],
                                std::int64_t{rows.starts[i]} + size));
    archive.require(check_positive("the weight of a row", rows.weights[i]));
  }
  transfer_list(archive, rows.columns, rows.starts.back());
  transfer_list(archive, rows.values, rows.starts.back());
  List<int> sorted;
  for (Index i = 0; A::is_reading && i < count; ++i) {
    sorted.assign(rows.columns.begin() + rows.starts[i], rows.columns.begin() + rows.starts[i + 1]);
    std::sort(sorted.begin(), sorted.end());
    const bool is_inside = sorted.empty() || (sorted.front() >= 0 && sorted.back() < size);
    archive.require(check_that(is_inside && std::ranges::adjacent_find(sorted) == sorted.end(),
                               "the features of a row", " must be distinct, and the map's"));
  }
}

template <Real S, FeatureMap M, NoiseModel Noise>
struct Format<SparseRegression<S, M, Noise>> {
  using Scalar = S;
  using Map = M;
  using T = Wide<Scalar>;
  using Model = SparseRegression<Scalar, Map, Noise>;

  static std::string name() { return with_noise<Noise>("SparseRegression"); }
  static const Map& map(const Model& model) { return model.feature_map(); }

  static void write(Writer& writer, const Model& model) {
    const auto& state = state_of(model);
    writer.fields(model.fill_limit(), state.system().scale());
    Layout::noise(writer, state.noise());
    Layout::row_counts(writer, state.row_counts());
    transfer_sparse_prior<T>(writer, state.system().prior(), model.size());
    // The order of the slots decides the rounding.
    writer.field(state.system().size());
    for (const auto& slot : state.system().slots()) writer.field(slot.feature);
    SparseBatch<T> rows = state.system().observations(1);
    transfer_sparse_rows(writer, rows, model.size());
    transfer_witnesses(writer, model.feature_map(), witnesses_of(model));
  }

  static Model read(Reader& reader, Map map) {
    const Index size = feature_count(map);
    Reader::require(check_count("the number of features", size, 1, max_sparse_dimension));
    const auto fill_limit = reader.read<Index>();
    const auto scale = reader.read<T>();
    Reader::require(check_count("the fill limit", fill_limit, 0, max_fill_limit));
    Reader::require(check_that(scale >= SparseSystem<T>::least_scale && scale <= 1,
                               "the scale of the weights", " is out of range"));
    NoisePosterior<T, Noise> noise("load", any_noise<Noise>());
    RowCounts<T> counts;
    Layout::noise(reader, noise);
    Layout::row_counts(reader, counts);
    const auto prior = std::make_shared<SparsePrior<T>>();
    transfer_sparse_prior<T>(reader, *prior, size);
    SparseSystem<T> system(prior);
    for (const int feature : reader.read<std::vector<int>>()) {
      Reader::require(check_index(feature, size));
      system.slot_for(feature);
    }
    SparseBatch<T> rows;
    transfer_sparse_rows(reader, rows, size);
    Reader::require(check_count("the number of stored rows", rows.rows(), 0, counts.count()));

    Reader::require(system.check(rows));
    system.append(std::move(rows));
    system.forget(scale);
    auto posterior = std::make_shared<SparsePosterior<T>>(std::move(system), fill_limit);
    auto model = Access::make<Model>(
        std::move(map), SparseState<Scalar, Noise>(std::move(posterior), noise, counts));
    transfer_witnesses(reader, model.feature_map(), witnesses_of(model));
    return model;
  }
};

}  // namespace blr::detail
