#pragma once

// Every built-in feature map, the combinators, and the check for maps of your own.

#include "blr/features/b_spline.hpp"
#include "blr/features/bumps.hpp"
#include "blr/features/callable_map.hpp"
#include "blr/features/compose.hpp"
#include "blr/features/concatenate.hpp"
#include "blr/features/conformance.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/fourier.hpp"
#include "blr/features/linear.hpp"
#include "blr/features/one_hot.hpp"
#include "blr/features/orthogonal_polynomials.hpp"
#include "blr/features/polynomial.hpp"
#include "blr/features/polynomial_terms.hpp"
#include "blr/features/radial_basis.hpp"
#include "blr/features/random_fourier.hpp"
#include "blr/features/select_columns.hpp"
#include "blr/features/select_member.hpp"
#include "blr/features/standardize.hpp"
#include "blr/features/weight_transform.hpp"
