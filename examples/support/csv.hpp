#pragma once

#include <Eigen/Core>
#include <string>
#include <vector>

namespace example {

/// The named columns of a UTF-8 table, in the order asked for. The header is the first line that
/// holds all the names, in any case, between commas, semicolons or tabs. Empty rows are skipped.
/// A row of another length, or a cell that is not a number, is an error that names the line.
Eigen::MatrixXd read_csv(const std::string& path, const std::vector<std::string>& names);

}  // namespace example
