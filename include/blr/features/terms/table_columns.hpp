#pragma once

// The table from which Terms takes its knots and levels, read a piece of one column at a time.

#include <algorithm>
#include <concepts>
#include <limits>

#include "blr/core/containers.hpp"
#include "blr/rows/sparse_reader.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI::detail {

class TableColumns {
 public:
  Index rows = 0;
  Index columns = 0;
  bool is_wider_than_double = false;

  virtual void read(Index column, Index first, Block<double> to) = 0;

 protected:
  ~TableColumns() = default;
};

template <std::destructible Reader>
class ColumnsOf final : public TableColumns {
  using Scalar = typename Reader::Scalar;

 public:
  /// The table must outlive this.
  template <AnyTable X>
  explicit ColumnsOf(const X& table) : reader_(make_reader(table, false)) {
    if constexpr (ReadsSparse<Reader>) require("Terms", reader_.check_indices("X"));
    rows = reader_.rows();
    columns = reader_.cols();
    is_wider_than_double =
        std::numeric_limits<Scalar>::digits > std::numeric_limits<double>::digits;
  }

  void read(Index column, Index first, Block<double> to) override {
    if constexpr (std::same_as<Reader, StridedReader<Scalar>>) {
      require("Terms", reader_.middle_columns(column, 1).read(first, to));
    } else {
      whole_rows_.resize(to.rows(), columns);
      require("Terms",
              reader_.read(first, block_at(whole_rows_.data(), to.rows(), columns, to.rows())));
      std::copy_n(&whole_rows_(0, column), to.rows(), to.data());
    }
  }

 private:
  Reader reader_;
  Matrix<double> whole_rows_;
};

template <AnyTable X>
ColumnsOf(const X& table) -> ColumnsOf<decltype(make_reader(table, false))>;

}  // namespace blr::detail
