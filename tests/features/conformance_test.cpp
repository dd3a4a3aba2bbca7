#include <array>

#include "features/map_checks.hpp"

using namespace map_checks;
using blr::Block;
using blr::check_feature_map;
using blr::ConstBlock;

namespace {

enum class Flaw {
  none,
  intercept,
  size,
  remainder,
  stride,
  overrun,
  neighbours,
  state,
  row_form,
  copy,
  not_finite
};

/// φ(x) = (1, 2x), with one mistake of the kind that authors make.
class Flawed {
 public:
  using Input = double;
  static constexpr int fixed_size = 2;
  static constexpr bool has_intercept = true;

  explicit Flawed(Flaw flaw) : flaw_(flaw) {}
  Flawed(const Flawed& other)
      : flaw_(other.flaw_), slope_(flaw_ == Flaw::copy ? 0 : other.slope_) {}
  Flawed& operator=(const Flawed&) = default;

  [[nodiscard]] Index size() const { return flaw_ == Flaw::size ? 3 : 2; }

  std::array<double, 2> operator()(double x) const {
    return {1, flaw_ == Flaw::row_form ? x : slope_ * x};
  }

  void evaluate(const ConstBlock<double>& x, Block<double> features) const {
    const Index rows = flaw_ == Flaw::remainder && x.rows() > 4 ? x.rows() / 4 * 4 : x.rows();
    double* second = flaw_ == Flaw::stride ? features.data() + rows : &features(0, 1);
    if (flaw_ == Flaw::state) slope_ += 1;
    features.col(0).setConstant(flaw_ == Flaw::intercept ? 2 : 1);
    for (Index i = 0; i < rows; ++i) second[i] = slope_ * x(flaw_ == Flaw::neighbours ? 0 : i, 0);
    if (flaw_ == Flaw::overrun) second[rows] = 0;
    if (flaw_ == Flaw::not_finite) second[0] = 1 / (x(0, 0) - 3);
  }

 private:
  Flaw flaw_;
  mutable double slope_ = 2;
};

void check(Flaw flaw) { check_feature_map(Flawed(flaw), {1, 3, 4}); }

}  // namespace

TEST_CASE("the conformance check passes a sound map") { CHECK_NOTHROW(check(Flaw::none)); }

TEST_CASE("the conformance check names each kind of mistake") {
  CHECK_REFUSED(unsupported, "feature(0, 0) is 2; has_intercept promises 1",
                check(Flaw::intercept));
  CHECK_REFUSED(size_mismatch, "size() is 3", check(Flaw::size));
  CHECK_REFUSED(unsupported, "never set", check(Flaw::remainder));
  CHECK_REFUSED(unsupported, "outerStride()", check(Flaw::stride));
  CHECK_REFUSED(unsupported, "wrote outside", check(Flaw::overrun));
  CHECK_REFUSED(unsupported,
                "feature(2, 1) is 6; that is in a block, but the same input alone gave 8",
                check(Flaw::neighbours));
  CHECK_REFUSED(unsupported, "must keep no state", check(Flaw::state));
  CHECK_REFUSED(unsupported, "row form", check(Flaw::row_form));
  CHECK_REFUSED(unsupported, "from a copy", check(Flaw::copy));
  CHECK_REFUSED(not_finite, "feature(1, 1) is inf", check(Flaw::not_finite));
}

TEST_CASE("the conformance check needs valid samples") {
  CHECK_REFUSED(not_finite, "samples(1)", check_feature_map(Flawed(Flaw::none), {1, not_a_number}));
  CHECK_REFUSED(out_of_range, "samples is 0",
                check_feature_map(Flawed(Flaw::none), Eigen::VectorXd()));
}
