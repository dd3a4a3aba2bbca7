// Every rank runs every case, in the same order. A case never stops early on one rank alone.

#include <algorithm>
#include <blr/mpi.hpp>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

#include "io/samples.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace {

using blr::Index;
using samples::Curve;
using samples::CurveSummary;

/// Starts MPI at its first use, and ends it with the program.
struct World {
  int rank = 0;
  int size = 0;

  World() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { MPI_Finalize(); }
};

const World& world() {
  static const World instance;
  return instance;
}

bool is_same_everywhere(const CurveSummary& summary) {
  const std::vector<std::byte> own = blr::to_bytes(summary);
  std::vector<std::byte> first = own;
  MPI_Bcast(first.data(), static_cast<int>(first.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
  return own == first;
}

/// Rank r gets `rows_of(r)` rows. The posterior must be that of the dense formula on all of them.
void check_shards(const std::function<Index(int)>& rows_of) {
  CurveSummary shard(samples::curve());
  Index rows = 0;
  for (int rank = 0; rank < world().size; rows += rows_of(rank++)) {
    if (rank == world().rank) samples::feed(shard, rows, rows + rows_of(rank));
  }
  const CurveSummary all = blr::all_reduce(shard);
  CHECK(all.count() == rows);
  CHECK(is_same_everywhere(all));

  dense::Mat precision = dense::identity(10) / 4;
  dense::Vec pull = dense::Vec::Zero(10);
  for (Index i = 0; i < rows; ++i) {
    const dense::Exact angle = std::acos(dense::Exact{samples::input(i)});
    const dense::Vec phi = (dense::Vec::LinSpaced(10, 0, 9) * angle).array().cos();
    const auto weight = static_cast<dense::Exact>(1 + i % 3) / 0.25L;
    precision += weight * dense::product(phi, phi.transpose());
    pull += weight * samples::target(i) * phi;
  }
  samples::CurveModel model = samples::empty_model();
  model.update(all);
  const auto posterior = model.posterior();
  CHECK(dense::error(posterior.precision(), precision) < 1e-13);
  CHECK(dense::error(dense::product(precision, dense::as<dense::Exact>(posterior.mean())), pull) <
        1e-13);
}

/// Each rank in turn is the odd one out, and all must be told.
void check_dissent(blr::Status code, const std::string& text,
                   const std::function<void(bool)>& call) {
  for (int odd = 0; odd < world().size && world().size > 1; ++odd) {
    CHECK_THROWS_MATCHES(call(world().rank == odd), blr::Error, refusal::is(code, text));
  }
  check_shards([](int) { return 2; });
}

struct Moody {
  using Input = double;
  static constexpr int fixed_size = 1;
  bool throws;

  double operator()(double x) const { return x; }
  [[nodiscard]] std::string fingerprint() const {
    if (throws) throw std::runtime_error("no fingerprint today");
    return "x";
  }
};

}  // namespace

TEST_CASE("Before MPI_Init, the call is refused") {
  int started = 0;
  MPI_Initialized(&started);
  REQUIRE(started == 0);
  CHECK_REFUSED(unsupported, "MPI is not running", blr::all_reduce(CurveSummary(samples::curve())));
}

TEST_CASE("Every rank gets the summary of all rows, and the prior counts once") {
  check_shards([](int rank) { return 25 + 7 * rank; });
  check_shards([](int) { return 3; });
  check_shards([](int rank) { return rank % 2 == 0 ? 0 : 40; });
  check_shards([](int rank) { return rank == 0 ? 1 : 0; });
  check_shards([](int) { return 0; });
}

TEST_CASE("Summaries too large for MPI to buffer are reduced") {
  CurveSummary shard(Curve(-1, 1, 199));
  samples::feed(shard, world().rank, world().rank + 1);
  const CurveSummary all = blr::all_reduce(shard);
  CHECK(is_same_everywhere(all));
  const auto serial = samples::fed(CurveSummary(shard.feature_map()), world().size);
  const auto moments = [](const CurveSummary& summary) {
    const Eigen::MatrixXd root = blr::detail::state_of(summary).root();
    return Eigen::VectorXd(root.transpose() * root.rightCols<1>());
  };
  CHECK(dense::error(moments(all), moments(serial)) < 1e-13);
}

TEST_CASE("Summaries are reduced when only some keep the low digits of their means") {
  for (int steady = 0; steady < world().size; ++steady) {
    CurveSummary shard(samples::curve());
    for (int i = 0; i < 8; ++i) shard.update(world().rank == steady ? 0.5 : samples::input(i), i);
    CHECK(blr::detail::state_of(shard).compensated_means().is_active == (world().rank == steady));
    const CurveSummary all = blr::all_reduce(shard);
    CHECK(all.count() == Index{8} * world().size);
    CHECK(is_same_everywhere(all));
  }
}

TEST_CASE("Ranks that disagree on the size all get an error") {
  check_dissent(blr::Status::size_mismatch, "number of features: from 4 to 10", [](bool is_odd) {
    static_cast<void>(blr::all_reduce(CurveSummary(Curve(-1, 1, is_odd ? 3 : 9))));
  });
}

TEST_CASE("Ranks that disagree on the map or the scalar all get an error") {
  using samples::Hinge;
  check_dissent(blr::Status::type_mismatch, "parameters of Chebyshev", [](bool is_odd) {
    static_cast<void>(blr::all_reduce(CurveSummary(Curve(-1, is_odd ? 2 : 1, 9))));
  });
  check_dissent(blr::Status::type_mismatch, "trial inputs", [](bool is_odd) {
    static_cast<void>(blr::all_reduce(blr::Summary<double, Hinge>(Hinge{is_odd ? 0.5 : 0.6})));
  });
  check_dissent(blr::Status::type_mismatch, "float", [](bool is_odd) {
    if (is_odd) {
      static_cast<void>(blr::all_reduce(blr::Summary<float, Curve>(samples::curve())));
    } else {
      static_cast<void>(blr::all_reduce(CurveSummary(samples::curve())));
    }
  });
}

TEST_CASE("A user's map is compared on the inputs that each rank has learnt") {
  using Hinged = blr::Summary<double, samples::Hinge>;
  const auto shard = [](double knee, int first) {
    Hinged summary(samples::Hinge{knee});
    for (int i = first; i < first + 20; ++i) summary.update(-i, i);
    return summary;
  };
  // The trial inputs lie above both knees, and only the last rank has rows below either.
  const int first = 20 * world().rank;
  const double knee = 5.0 - 20 * world().size;
  check_dissent(blr::Status::type_mismatch, "at a learnt input", [&](bool is_odd) {
    static_cast<void>(blr::all_reduce(shard(is_odd ? knee : knee + 1, first)));
  });
  // The merged summary has more witnesses, and so more bytes, than any shard.
  const Hinged all = blr::all_reduce(shard(knee, first));
  CHECK(all.count() == Index{20} * world().size);
  CHECK_REFUSED(type_mismatch, "at a learnt input",
                blr::load<Hinged>(blr::to_bytes(all), samples::Hinge{knee + 1}));
}

TEST_CASE("A failure on one rank reaches all") {
  check_dissent(blr::Status::io_failure, "no fingerprint today", [](bool is_odd) {
    static_cast<void>(blr::all_reduce(blr::Summary<double, Moody>(Moody{is_odd})));
  });
  check_dissent(blr::Status::overflow, "cannot take the summary of rank", [](bool) {
    CurveSummary shard(samples::curve());
    shard.update(0, 1e151);
    static_cast<void>(blr::all_reduce(shard));
  });
}

TEST_CASE("A count that would pass the limit is an overflow on every rank") {
  CurveSummary shard = samples::fed(CurveSummary(samples::curve()), 1);
  for (int doubling = 0; doubling < 62; ++doubling) shard.merge(shard);
  CHECK(blr::load<CurveSummary>(blr::to_bytes(shard)).count() == std::int64_t{1} << 62);
  check_dissent(blr::Status::overflow, "cannot take the summary of rank",
                [&](bool) { static_cast<void>(blr::all_reduce(shard)); });
}

TEST_CASE("Any communicator will do, and the user's messages are left alone") {
  const int parity = world().rank % 2;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, parity, 0, &half);
  int value = 0;
  MPI_Request pending = MPI_REQUEST_NULL;
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &pending);

  const CurveSummary shard = samples::fed(CurveSummary(samples::curve()), 1);
  CHECK(blr::all_reduce(shard, half).count() == (world().size + 1 - parity) / 2);

  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, world().rank / 2, 0, half);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK(value == sent);
  MPI_Comm_free(&half);
  CHECK_REFUSED(unsupported, "null", blr::all_reduce(shard, MPI_COMM_NULL));
}
