#pragma once

// Sums of products cannot tell an exact fit from a few rows and their copies, which any features
// fit if there are enough of them. So the hashes of the rows' features are kept, while there are at
// most four rows for each feature. More copies than that do show that the noise is 0.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr int most_copies = 4;

/// A batch is first staged, which changes nothing, and then accepted once the factor has taken it.
template <int Size>
class RowHashes {
  template <int>
  friend class RowHashes;

 public:
  /// How many hashes there are, and how many rows they stand for: -1 once some row has none.
  struct Extent {
    Index stored = 0;
    std::int64_t rows = -1;
  };

  explicit RowHashes(Index features) { hashes_.setZero(most_copies * features); }

  /// For at least as many features.
  template <int OtherSize>
  RowHashes(Index features, const RowHashes<OtherSize>& other) : RowHashes(features) {
    add(other);
  }

  [[nodiscard]] BLR_INLINE bool is_complete() const { return extent_.rows >= 0; }

  /// The number of distinct rows, if the hashes are those of all `count` rows, and show copies.
  [[nodiscard]] std::optional<Index> distinct(std::int64_t count) const {
    if (extent_.rows != count) return std::nullopt;
    std::vector<std::uint32_t> sorted(hashes_.data(), hashes_.data() + extent_.stored);
    std::ranges::sort(sorted);
    const Index found = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
    if (found == count || count > std::int64_t{most_copies} * found) return std::nullopt;
    return found;
  }

  /// One row, which stands for `count` rows.
  template <Real T>
  BLR_NOINLINE void add(const T* row, Index features, std::int64_t count) {
    if (!has_room(count)) return accept({});
    hashes_(extent_.stored) = hash_of(row, features, 1);
    accept({extent_.stored + 1, extent_.rows + count});
  }

  /// A batch, which stands for `count` rows.
  template <Real Given>
  [[nodiscard]] Extent stage(const RowSource<Given>& source, Index features, Index targets,
                             std::int64_t count) {
    // Unweighted rows that stand for another number are a root of the data's sums.
    if (!has_room(count) || (!source.is_weighted() && source.rows() != count)) return {};
    Extent extent{extent_.stored, extent_.rows + count};
    constexpr Index height = 4;
    Scratch<Given, height*(max_inline_size + 1)> values(height * (features + targets));
    std::array<Wide<Given>, height> weights{1, 1, 1, 1};
    for (Index first = 0; first < source.rows(); first += height) {
      const Index rows = std::min(height, source.rows() - first);
      source.read(first, block_at(values.data(), rows, features + targets, height), weights.data());
      for (Index i = 0; i < rows; ++i) {
        if (weights.data()[i] == 0) continue;
        if (extent.stored == extent.rows) return {};
        hashes_(extent.stored++) = hash_of(values.data() + i, features, height);
      }
    }
    return extent;
  }

  void accept(Extent staged) { extent_ = staged; }

  template <int OtherSize>
  void add(const RowHashes<OtherSize>& other) {
    const auto [stored, rows] = other.extent_;
    if (rows < 0 || !has_room(rows)) return accept({});
    std::copy_n(other.hashes_.data(), stored, hashes_.data() + extent_.stored);
    accept({extent_.stored + stored, extent_.rows + rows});
  }

  template <Real T>
  void remove(const T* row, Index features, std::int64_t count) {
    if (extent_.stored != extent_.rows || count != 1) return accept({});
    std::uint32_t* const end = hashes_.data() + extent_.stored;
    std::uint32_t* const found = std::find(hashes_.data(), end, hash_of(row, features, 1));
    if (found == end) return accept({});
    *found = end[-1];
    accept({extent_.stored - 1, extent_.rows - 1});
  }

 private:
  friend struct Layout;

  template <Real T>
  [[nodiscard]] static std::uint32_t hash_of(const T* row, Index features, Index stride) {
    std::uint64_t hash = 0;
    for (Index j = 0; j < features; ++j) {
      // Adding 0 turns −0 into 0. The constant is that of SplitMix64.
      hash = (hash ^ std::bit_cast<std::uint64_t>(static_cast<double>(row[j * stride]) + 0.0)) *
             0xbf58476d1ce4e5b9;
      hash ^= hash >> 32;
    }
    return static_cast<std::uint32_t>(hash);
  }

  [[nodiscard]] bool has_room(std::int64_t rows) const {
    return is_complete() && rows <= hashes_.size() - extent_.rows;
  }

  Eigen::Matrix<std::uint32_t, is_inline_size(Size) ? most_copies * Size : Dynamic, 1> hashes_;
  Extent extent_{0, 0};
};

}  // namespace blr::detail
