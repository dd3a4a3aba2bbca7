// At a fixed size, nothing that a control loop calls may allocate. The linker sends this program's
// calls of malloc, which are Eigen's, to the counter, and operator new is replaced.

#include <atomic>
#include <cstdlib>
#include <new>

#include "blr/features/bases/fourier.hpp"
#include "blr/features/bases/polynomial.hpp"
#include "blr/features/combinators/concatenate.hpp"
#include "blr/models/drifting_regression.hpp"
#include "blr/models/sliding_window.hpp"
#include "support/streams.hpp"

namespace heap {
namespace {
std::atomic<long> allocations = 0;
}
}  // namespace heap

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" void* __real_malloc(std::size_t size);
extern "C" void* __wrap_malloc(std::size_t size) {
  ++heap::allocations;
  return __real_malloc(size);
}
// NOLINTEND(readability-identifier-naming)

void* operator new(std::size_t size, std::align_val_t alignment) {
  ++heap::allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}
void* operator new(std::size_t size) {
  return operator new (size, std::align_val_t{alignof(std::max_align_t)});
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace heap {
namespace {

using namespace streams;

template <class Work>
long allocations_in(const Work& work) {
  const long before = allocations;
  work();
  return allocations - before;
}

/// Every call of a control loop, refusals too. False if any has an unexpected outcome.
template <class M, class Input>
bool run_loop(M model, const Input& input_at) {
  std::mt19937 random(1);
  bool is_right = true;
  const auto expect = [&](Status status, Status wanted) { is_right &= status == wanted; };
  for (int step = 0; step < 2 * model.size() + 20; ++step) {
    expect(model.try_update(input_at(step), step % 3, precision_weight(0.5)), Status::ok);
  }
  const auto x = input_at(1);
  model.update(x, 2);
  model.remove(x, 2);
  model.update(x, 2, blr::frequency_weight(3));
  blr::OutlierGuard guard;
  is_right &= model.observe(x, 2).is_proper() && model.observe(x, 1e3, guard).is_proper();
  expect(model.try_update(x, not_a_number), Status::not_finite);
  expect(model.try_remove(x, 1e6), Status::not_positive_definite);
  expect(model.try_forget(2), Status::out_of_range);
  std::optional<typename M::ScalarType> evidence;
  expect(model.try_log_evidence(evidence),
         blr::detail::state_of(model).flat_count() > 1 ? Status::undetermined : Status::ok);
  model.forget(0.99);
  model.forget_along(x, 0.99);

  std::optional<typename M::Posterior> weights;
  expect(model.try_posterior(weights), Status::ok);
  const auto sum = model.predict(x).interval(0.95).upper + model.latent(x).sample(random) +
                   model.posterior().sample(random).sum() + weights->marginal(1).stddev() +
                   model.sample_weights(random).sum() + model.sample_function(random)(x) +
                   model.mean_function()(x);
  return is_right && std::isfinite(sum);
}

Eigen::Vector3f three_inputs(int step) {
  const auto t = static_cast<float>(step);
  return {std::sin(t), std::cos(3 * t), std::sin(t * t)};
}

TEST_CASE("The count of allocations sees Eigen, the standard library and a dynamic model") {
  CHECK(allocations_in([] { return VectorXd(VectorXd::Zero(9)); }) == 1);
  CHECK(allocations_in([] { return std::string(99, 'x'); }) == 1);
  CHECK(allocations_in([] { return unit_model(2); }) > 0);
}

TEST_CASE("A fixed-size model never allocates, whatever its prior and noise") {
  using Known = Model<float, inputs>;
  using Student = Model<float, inputs, blr::UnknownNoise>;
  const Eigen::Vector4d mean(1, 2, 3, 4);
  const Eigen::Matrix4d matrix = Eigen::Matrix4d::Identity() + Eigen::Matrix4d::Constant(0.5);
  const auto check = [](const char* name, const auto& make_prior) {
    CAPTURE(name);
    bool is_right = false;
    const long count = allocations_in([&] {
      is_right = run_loop(Known(make_prior(), blr::noise::stddev(0.5)), three_inputs) &&
                 run_loop(Student(make_prior(), blr::noise::jeffreys()), three_inputs);
    });
    CHECK(count == 0);
    CHECK(is_right);
  };
  namespace prior = blr::prior;
  check("covariance", [&] { return prior::covariance(mean, matrix); });
  check("precision", [&] { return prior::precision({1, 2, 3, 4}, matrix).with_flat_intercept(); });
  check("diagonal", [&] { return prior::diagonal_variance(mean, mean); });
  check("sparse", [] { return prior::sparse_variance(Eigen::Vector4d(1, 0, 3, 4)); });
  check("braces", [] { return prior::diagonal_variance({0, 1, 0, 1}, {1, 2, 3, 4}); });
  check("sparse braces", [] { return prior::sparse_variance({1, 0, 3, 4}); });
  check("array", [] { return prior::sparse_variance(std::array{1, 0, 3, 4}); });
  check("isotropic", [] { return prior::isotropic_variance(2).with_flat_intercept(); });
  check("flat", [] { return prior::flat(); });
  CHECK(allocations_in([] {
          const Known first(prior::isotropic_precision(2), blr::noise::precision(4));
          return Known(first.posterior(), blr::noise::variance(2));
        }) == 0);
}

TEST_CASE("Nor does a short batch, even at a dynamic size") {
  for (const Index size : {3, 100}) {
    auto model = unit_model(size);
    const MatrixXd X = MatrixXd::Random(13, size);
    const VectorXd y = VectorXd::Random(13);
    CHECK(allocations_in([&] {
            model.update_batch(X, y);
            model.update_batch(X, y, precision_weight(y.cwiseAbs()));
          }) == 0);
  }
}

TEST_CASE("Nor does a drifting model, for any drift and any step") {
  using Drifting = blr::DriftingRegression<float, blr::Polynomial<1>>;
  const Eigen::Matrix2d Q{{1, 0.5}, {0.5, 1}};
  bool is_right = true;
  const auto run = [&](const auto& drift) {
    Drifting model(blr::prior::flat(), blr::noise::stddev(1), drift);
    std::optional<Drifting::Prediction> forecast;
    for (const double dt : {1.0, 0.5, 7.0, 1e6}) {
      is_right &= model.try_observe(dt, 1, forecast) == Status::ok;
      is_right &= model.try_advance(dt) == Status::ok;
    }
    is_right &= model.try_predict(1, blr::ahead(2.5), forecast) == Status::ok;
    is_right &= model.try_advance(-1) == Status::out_of_range;
  };
  CHECK(allocations_in([&] {
          run(blr::drift::variance({1, 0}));
          run(blr::drift::covariance(Q));
          run(blr::drift::transition(Eigen::Matrix2d{{1, 1}, {0, 0.9}}, Q));
        }) == 0);
  CHECK(is_right);
}

TEST_CASE("Nor does one on a combination of maps") {
  bool is_right = false;
  const long count = allocations_in([&] {
    const auto map = blr::concatenate(blr::Polynomial<1>(), blr::Fourier<10>(37.0));
    using Seasonal = blr::BayesianLinearRegression<double, std::remove_const_t<decltype(map)>>;
    is_right = run_loop(Seasonal(blr::prior::isotropic_variance(2), blr::noise::stddev(1), map),
                        [](int step) { return 0.7 * step; });
  });
  CHECK(count == 0);
  CHECK(is_right);
}

TEST_CASE("Nor does one on a user's map, which keeps a sample of its inputs") {
  const auto map = blr::feature_map<Eigen::Vector3f>([](const Eigen::Vector3f& x) { return x; });
  using Own = std::remove_const_t<decltype(map)>;
  bool is_right = false;
  const long count = allocations_in([&] {
    blr::Summary<float, Own> summary(map);
    for (int step = 0; step < 300; ++step) summary.update(three_inputs(step), 1);
    summary.merge(summary);
    is_right = run_loop(blr::BayesianLinearRegression<float, Own>(blr::prior::isotropic_variance(2),
                                                                  blr::noise::stddev(1), map),
                        three_inputs);
  });
  CHECK(count == 0);
  CHECK(is_right);
}

TEST_CASE("Nor does a block of rows with a covariance of fixed size") {
  Model<float, inputs> model(blr::prior::flat(), blr::noise::stddev(1));
  const Eigen::Matrix3f C = Eigen::Matrix3f::Identity() + Eigen::Matrix3f::Constant(0.5);
  const auto learn = [&] {
    for (int step = 0; step < 9; ++step) {
      model.update_batch(C, three_inputs(step), blr::relative_covariance(C));
    }
  };
  CHECK(allocations_in(learn) == 0);
  CHECK(model.count() == 27);
}

TEST_CASE("A window allocates only when it is made") {
  blr::SlidingWindow window(empty<Model<>>(PriorKind::flat_intercept), 7);
  const Rows rows = observations(30);
  CHECK(allocations_in([&] {
          for (const Observation& row : rows) row.add_to(window);
        }) == 0);
}

}  // namespace
}  // namespace heap
