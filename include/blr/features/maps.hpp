#pragma once

// Every built-in feature map.

#include "blr/features/feature_reader.hpp"
#include "blr/features/linear.hpp"
#include "blr/features/polynomial.hpp"
