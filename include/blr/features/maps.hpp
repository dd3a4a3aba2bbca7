#pragma once

// Every built-in feature map, the combinators, and the check for maps of your own.

#include "blr/features/bases/b_spline.hpp"
#include "blr/features/bases/bumps.hpp"
#include "blr/features/bases/fourier.hpp"
#include "blr/features/bases/linear.hpp"
#include "blr/features/bases/one_hot.hpp"
#include "blr/features/bases/orthogonal_polynomials.hpp"
#include "blr/features/bases/polynomial.hpp"
#include "blr/features/bases/polynomial_terms.hpp"
#include "blr/features/bases/radial_basis.hpp"
#include "blr/features/bases/random_fourier.hpp"
#include "blr/features/callable_map.hpp"
#include "blr/features/combinators/compose.hpp"
#include "blr/features/combinators/concatenate.hpp"
#include "blr/features/combinators/select_columns.hpp"
#include "blr/features/combinators/select_member.hpp"
#include "blr/features/combinators/standardize.hpp"
#include "blr/features/conformance.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/terms/terms.hpp"
#include "blr/features/weight_transform.hpp"
