// Every other operation of a trained model, and short batches beside the same rows one at a time.

#include <Eigen/Core>
#include <algorithm>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <utility>

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "blr/blr.hpp"
#include "blr/io.hpp"
#include "job.hpp"

namespace blr::bench {
namespace {

constexpr Index longest_batch = 2000;
constexpr Index query_rows = 200;

/// A model with unknown noise that has seen all the rows, and those rows in three layouts.
template <class Scalar, int Features>
struct Trained {
  using Map = Identity<Features>;
  using Model = BayesianLinearRegression<Scalar, Map, UnknownNoise>;
  using Strided = Eigen::Map<const Eigen::Matrix<Scalar, Dynamic, Features>, 0,
                             Eigen::Stride<Dynamic, Dynamic>>;

  explicit Trained(Index features)
      : data(make_regression<Scalar>({2 * std::max(longest_batch, features) + 1, features})),
        doubled(2 * data.column_major.size()),
        empty(prior::isotropic_precision(Scalar{1}), noise::inverse_gamma(Scalar{2}, Scalar{2}),
              Map(features)),
        model(empty) {
    for (std::size_t i = 0; i < doubled.size(); ++i) doubled[i] = data.column_major[i / 2];
    model.update_batch(rows(0, data.size.rows), targets(0, data.size.rows));
  }

  [[nodiscard]] auto rows(Index first, Index count) const {
    return features_of<Order::row_major, Features>(data).middleRows(first, count);
  }
  [[nodiscard]] auto columns(Index first, Index count) const {
    return features_of<Order::column_major, Features>(data).middleRows(first, count);
  }
  /// Every second row of a column-major matrix.
  [[nodiscard]] Strided strided(Index first, Index count) const {
    return {doubled.data() + 2 * first, count, data.size.features, {2 * data.size.rows, 2}};
  }
  [[nodiscard]] auto targets(Index first, Index count) const {
    return Eigen::Map<const Vector<Scalar>>(data.targets.data() + first, count);
  }

  Regression<Scalar> data;
  std::vector<Scalar> doubled;
  Model empty;
  Model model;
};

/// Successive cases have the same feature count, so the last model is kept.
template <class T>
const T& trained(Index features) {
  static std::unique_ptr<T> last;
  if (!last || last->data.size.features != features) last = std::make_unique<T>(features);
  return *last;
}

/// A pass is one `call(model, first)` on a copy of the model. `first` moves on by `rows` each time.
template <class T, class Call>
Task moving_task(const T& start, Index rows, Call call) {
  const auto model = std::make_shared<typename T::Model>(start.model);
  return {[model, rows, call, end = start.data.size.rows, first = Index{0}]() mutable {
            call(*model, first);
            first = first + 2 * rows <= end ? first + rows : 0;
          },
          [model] { return to_answer(model->posterior().mean()); }};
}

template <class Scalar>
Spec brief_spec(const std::string& job, Size size) {
  Spec spec = batch_spec<Scalar>(job, size);
  spec.cost.bytes = 0;  // The rows stay in the cache.
  spec.brief = true;
  return spec;
}

template <class T>
struct Pairs {
  Contenders<const T*> batches;
  Contenders<const T*> singles;
};

template <auto Layout, class T>
void add_updates(Pairs<T>& pairs, const std::string& layout, Index count) {
  pairs.batches.push_back({layout, [count](const T* t) {
                             return moving_task(*t, count, [=](auto& model, Index first) {
                               model.update_batch((t->*Layout)(first, count),
                                                  t->targets(first, count));
                             });
                           }});
  pairs.singles.push_back({layout, [count](const T* t) {
                             return moving_task(*t, count, [=](auto& model, Index first) {
                               const auto x = (t->*Layout)(first, count);
                               for (Index i = 0; i < count; ++i) {
                                 model.update(x.row(i), t->targets(first, count)[i]);
                               }
                             });
                           }});
}

template <auto Layout, class T>
void add_predictions(Pairs<T>& pairs, const std::string& layout, Index count) {
  pairs.batches.push_back({layout, [count](const T* t) {
                             return predict_batch_task(t->model, (t->*Layout)(0, count));
                           }});
  pairs.singles.push_back({layout, [count](const T* t) {
                             using Values = Matrix<typename T::Model::ScalarType>;
                             const auto moments = std::make_shared<Values>(count, 2);
                             return Task{[t, moments, x = (t->*Layout)(0, count)] {
                                           for (Index i = 0; i < x.rows(); ++i) {
                                             const auto prediction = t->model.predict(x.row(i));
                                             (*moments)(i, 0) = prediction.mean();
                                             (*moments)(i, 1) = prediction.variance();
                                           }
                                         },
                                         [moments] {
                                           Values result = *moments;
                                           result.col(1) = result.col(1).cwiseSqrt();
                                           return to_answer(result.reshaped());
                                         }};
                           }});
}

template <class Scalar, int Features>
void add_batches(Suite& suite, const std::string& suffix, Size size) {
  using T = Trained<Scalar, Features>;
  Pairs<T> updates;
  Pairs<T> predictions;
  add_updates<&T::rows>(updates, "row-major", size.rows);
  add_predictions<&T::rows>(predictions, "row-major", size.rows);
  if constexpr (std::same_as<Scalar, double> && Features == Dynamic) {
    add_updates<&T::columns>(updates, "col-major", size.rows);
    add_predictions<&T::columns>(predictions, "col-major", size.rows);
    add_updates<&T::strided>(updates, "strided", size.rows);
    add_predictions<&T::strided>(predictions, "strided", size.rows);
  }
  for (const auto& [job, pairs] :
       {std::pair("few_updates", updates), {"few_predictions", predictions}}) {
    auto timed = suite.add(brief_spec<Scalar>(job + suffix, size),
                           [size] { return &trained<T>(size.features); });
    for (const auto& [layout, prepare] : pairs.batches) timed.blr(layout, prepare);
    timed.against_each("blr row by row", pairs.singles, 1);
  }
}

template <class Scalar, int Features>
void add_operations(Suite& suite, const std::string& suffix, Index features) {
  using T = Trained<Scalar, Features>;
  Spec spec = brief_spec<Scalar>("operations" + suffix, {1, features});
  spec.cost = {};
  spec.per_row = true;
  auto timed = suite.add(spec, [features] { return &trained<T>(features); });
  // `change(t, model, i)` works on a copy of the model, with a new row i each time.
  const auto add_change = [&](const std::string& name, Index rows, auto change) {
    timed.blr(name, [=](const T* t) {
      return moving_task(*t, rows, [=](auto& model, Index i) { change(*t, model, i); });
    });
  };
  // `query(value)` is timed, and `value = make(t)` is not.
  const auto add_on = [&](const std::string& name, auto make, const auto& query) {
    timed.blr(name, [=](const T* t) {
      return Task{[query, value = make(*t)] { benchmark::DoNotOptimize(query(value)); },
                  [] { return Answer(); }};
    });
  };
  const auto add = [&](const std::string& name, const auto& query) {
    add_on(
        name, [](const T& t) { return &t; }, [query](const T* t) { return query(*t); });
  };
  const auto x = [](const T& t, Index i = 0) { return t.rows(i, 1).row(0); };
  const auto y = [](const T& t, Index i) { return t.targets(i, 1)[0]; };
  const auto many = [](const T& t) { return t.rows(0, query_rows); };
  const auto rng = std::make_shared<std::mt19937_64>(1);

  add_change("update", 1, [=](const T& t, auto& m, Index i) { m.update(x(t, i), y(t, i)); });
  add_change("update, weighted", 1, [=](const T& t, auto& m, Index i) {
    m.update(x(t, i), y(t, i), precision_weight(0.5));
  });
  add_change("update + remove", 1, [=](const T& t, auto& m, Index i) {
    m.update(x(t, i), y(t, i));
    m.remove(x(t, i), y(t, i));
  });
  add_change("forget + update", 1, [=](const T& t, auto& m, Index i) {
    m.forget(0.9999);
    m.update(x(t, i), y(t, i));
  });
  add_change("forget_along + update", 1, [=](const T& t, auto& m, Index i) {
    m.forget_along(x(t, i), 0.999);
    m.update(x(t, i), y(t, i));
  });
  add_change("update_batch of 200", query_rows, [](const T& t, auto& m, Index i) {
    m.update_batch(t.rows(i, query_rows), t.targets(i, query_rows));
  });
  add_change("update_batch of 200, weighted", query_rows, [](const T& t, auto& m, Index i) {
    m.update_batch(t.rows(i, query_rows), t.targets(i, query_rows),
                   precision_weight(t.targets(i, query_rows).cwiseAbs()));
  });
  add("construct", [](const T& t) {
    return typename T::Model(prior::isotropic_precision(Scalar{1}), noise::jeffreys(),
                             t.model.feature_map());
  });
  add("predict", [=](const T& t) { return t.model.predict(x(t)); });
  add("latent", [=](const T& t) { return t.model.latent(x(t)); });
  add("predict + interval", [=](const T& t) { return t.model.predict(x(t)).interval(0.95); });
  add("predict + log_pdf", [=](const T& t) { return t.model.predict(x(t)).log_pdf(1); });
  add("predict + sample", [=](const T& t) { return t.model.predict(x(t)).sample(*rng); });
  add("predict_batch of 200", [=](const T& t) { return t.model.predict_batch(many(t)); });
  add("latent_batch of 200", [=](const T& t) { return t.model.latent_batch(many(t)); });
  add_on(
      "interval of 200", [=](const T& t) { return t.model.predict_batch(many(t)); },
      [](const auto& batch) { return batch.interval(0.95); });
  const auto joint = [=](const T& t) { return t.model.predict_joint(many(t)); };
  add("predict_joint of 200", joint);
  add_on("joint covariance", joint, [](const auto& j) { return j.covariance(); });
  add_on("joint log_pdf", joint, [](const auto& j) { return j.log_pdf(j.mean()); });
  add_on("joint sample", joint, [=](const auto& j) { return j.sample(*rng); });
  const auto posterior = [](const T& t) { return t.model.posterior(); };
  add("posterior", posterior);
  add_on("posterior stddev", posterior, [](const auto& p) { return p.stddev(); });
  add_on("posterior covariance", posterior, [](const auto& p) { return p.covariance(); });
  add_on("posterior precision", posterior, [](const auto& p) { return p.precision(); });
  add("sample_weights", [=](const T& t) { return t.model.sample_weights(*rng); });
  add("log_evidence", [](const T& t) { return t.model.log_evidence(); });
  const auto function = [](const T& t) { return std::pair(t.model.mean_function(), &t); };
  add_on("mean_function at 1", function, [=](const auto& f) { return f.first(x(*f.second)); });
  add_on("mean_function at 200", function,
         [=](const auto& f) { return f.first.batch(many(*f.second)); });
  const auto summary = [](const T& t) {
    Summary<Scalar, typename T::Map> all(t.model.feature_map());
    all.update_batch(t.rows(0, t.data.size.rows), t.targets(0, t.data.size.rows));
    return all;
  };
  add_on("copy + merge", summary, [](const auto& all) {
    auto copy = all;
    copy.merge(all);
    return copy.count();
  });
  if constexpr (std::same_as<Scalar, double> && Features == Dynamic) {
    const auto saved = [](const T& t) {
      std::ostringstream out;
      save(out, t.model);
      return std::move(out).str();
    };
    add("save", saved);
    add_on("load", saved, [](const std::string& bytes) {
      std::istringstream in(bytes);
      return load<typename T::Model>(in);
    });
    add_on("fit of a summary", summary, [](const auto& all) { return fit(all); });
    add("leave_one_out of 4,001", [](const T& t) {
      return leave_one_out(t.model, t.rows(0, t.data.size.rows), t.targets(0, t.data.size.rows));
    });
  }
}

template <class Scalar, int Features>
void add_all(Suite& suite, Index features) {
  const std::string suffix = Features == Dynamic ? "" : "_fixed";
  add_operations<Scalar, Features>(suite, suffix, features);
  for (const Index rows : {Index{2}, Index{20}, Index{200}, longest_batch}) {
    // Row by row, the longest batches of the most features would take seconds.
    if (rows * features <= 700'000) add_batches<Scalar, Features>(suite, suffix, {rows, features});
  }
}

const Job operations_job([](Suite& suite) {
  constexpr int fixed_features = 7;
  for (const Index features : suite.features({1, 3, fixed_features, 19, 45, 101, 333, 2000})) {
    add_all<double, Dynamic>(suite, features);
    add_all<float, Dynamic>(suite, features);
    if (features == fixed_features) add_all<double, fixed_features>(suite, features);
  }
});

}  // namespace
}  // namespace blr::bench
