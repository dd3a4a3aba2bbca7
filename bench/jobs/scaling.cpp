// The three batch calls on ten times the rows, on ten times the features, and on two threads.

#include <string>
#include <utility>

#include "heap.hpp"
#include "job.hpp"
#include "shared_tasks.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace blr::bench {
namespace {

/// A contender for each call, whose task has gone through `wrap`.
Contenders<Regression<double>> batch_calls(Task (*wrap)(Task)) {
  Contenders<Regression<double>> calls;
  for (const auto& [name, task] : {std::pair("update_batch", &batch_task),
                                   {"fit", &fit_task},
                                   {"predict_batch", &predict_task}}) {
    calls.push_back({name, [wrap, make = task](const Regression<double>& data) {
                       return wrap(make(data, Order::row_major));
                     }});
  }
  return calls;
}

auto add_calls(Suite& suite, const Spec& spec, Task (*wrap)(Task)) {
  auto timed = suite.add(spec, [size = spec.size] { return make_regression<double>(size); });
  for (const auto& [name, prepare] : batch_calls(wrap)) timed.blr(name, prepare);
  return timed;
}

const Job growth_job([](Suite& suite) {
  const auto add = [&](Size size) {
    Spec spec = batch_spec<double>("growth", size);
    spec.tolerance = not_compared;
    return add_calls(suite, spec, with_heap);
  };
  // Already too large for the cache, like the data that are ten times larger.
  for (const Size size : suite.sizes({{200'000, 32}})) {
    const Case& usual = add(size).built();
    add({10 * size.rows, size.features})
        .against({"blr on N / 10 rows, × 10", &usual, 10.0 / 11, 10});
    add({size.rows, 10 * size.features})
        .against({"blr on D / 10 features, × 100", &usual, {}, 100});
  }
});

#ifdef _OPENMP
Task on_two_threads(Task task) {
  task.run = [run = std::move(task.run)] {
    omp_set_num_threads(2);
    run();
    omp_set_num_threads(1);
  };
  return task;
}

const Job threads_job([](Suite& suite) {
  omp_set_num_threads(1);  // For all the other jobs.
  for (const Size size :
       suite.sizes({{1'000'000, 8}, {400'000, 64}, {200'000, 128}, {50'000, 512}})) {
    Spec spec = batch_spec<double>("two_threads", size);
    spec.cost = {};  // The limit is that of one core.
    spec.tolerance = 0;
    add_calls(suite, spec, on_two_threads)
        .against_each("blr on one thread", batch_calls([](Task task) { return task; }),
                      size.features >= 64 ? Target(1.7) : Target());
  }
});
#else
const Job threads_job([](Suite& suite) { suite.note("No OpenMP, so threads are not timed."); });
#endif

}  // namespace
}  // namespace blr::bench
