#include <xgrad/autodiff/primitives/all.hpp>

namespace xg::detail {
namespace {

template <class... Ps>
constexpr std::array<PrimitiveInfo, sizeof...(Ps)> make_primitive_infos(primitives::TypeList<Ps...> /*list*/) {
    return {PrimitiveInfo{.name = Ps::name,
                          .kind = Ps::kind,
                          .saved_mask = Ps::saved_mask,
                          .gradient = Ps::gradient,
                          .constant_inputs = Ps::constant_inputs,
                          .accepts_integers = Ps::accepts_integers,
                          .boolean_inputs = Ps::boolean_inputs,
                          .returns_boolean = Ps::returns_boolean,
                          .has_coefficients = Ps::coefficient_count > 0,
                          .cost = Ps::cost}...};
}

constexpr std::array primitive_infos = make_primitive_infos(primitives::List{});

}  // namespace

constinit const PrimitiveInfo* const primitive_table = primitive_infos.data();

}  // namespace xg::detail
