#pragma once

#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/features/callable_map.hpp"
#include "blr/features/combinators/compose.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/local/local_form.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {

/// What `select_member` returns for a map of objects, such as OneHot<std::string>.
template <FeatureMap Map, std::destructible Record, std::destructible Member>
class MemberSelection {
 public:
  using Input = Record;
  static constexpr bool thread_safe =
      is_thread_safe<Map> &&
      (std::same_as<std::remove_cv_t<Member>, typename Map::Input> || !std::is_class_v<Member>);
  static constexpr bool has_intercept = blr::has_intercept<Map>;
  static constexpr bool mostly_zero = detail::MostlyZero<Map>;
  static constexpr int fixed_size = blr::fixed_size<Map>;

  MemberSelection(Map map, Member Record::*member) : map_(std::move(map)), member_(member) {}

  [[nodiscard]] Index size() const { return feature_count(map_); }
  [[nodiscard]] const Map& map() const { return map_; }

  template <Real T>
  [[nodiscard]] MaybeFault evaluate(std::span<const Record> inputs, Block<T> features) const {
    for (Index i = 0; const Record& record : inputs) {
      const Block<T> row = detail::block_at(&features(i, 0), 1, size(), features.outerStride());
      const auto& input = static_cast<const typename Map::Input&>(record.*member_);
      if (const MaybeFault fault =
              detail::evaluate_block(map_, std::span<const typename Map::Input>(&input, 1), row)) {
        return fault->at(i);
      }
      ++i;
    }
    return std::nullopt;
  }

  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform() const {
    return blr::weight_transform<T>(map_);
  }

  bool operator==(const MemberSelection&) const requires std::equality_comparable<Map>
  = default;

 private:
  friend struct detail::LocalForm<MemberSelection>;

  Map map_;
  Member Record::*member_;
};

/// φ(record) = map(record.*member), as in `select_member(Fourier<2>(24), &Reading::hour)`.
template <FeatureMap Map, std::destructible Record, InputFor<Map> Member>
[[nodiscard]] auto select_member(Map map, Member Record::*member) {
  if constexpr (detail::TakesObject<Map>) {
    return MemberSelection<Map, Record, Member>(std::move(map), member);
  } else if constexpr (detail::size_of_type<std::remove_cv_t<Member>>() != Dynamic) {
    return compose(std::move(map), feature_map<Record>(member));
  } else {
    const Index size = input_size(map);
    return compose(std::move(map), feature_map<Record>(size, member));
  }
}

}  // namespace blr
