// The table of standalone kernels. A standalone primitive that is missing here is a compile error.
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>
#include <xgrad/autodiff/primitives/all.hpp>

#include <algorithm>

namespace xg::detail::cpu {
namespace {

using KernelSelector = StandaloneKernel (*)(const KernelCall&);

struct KernelRegistration {
    Op op;
    KernelSelector selector;
};

constexpr auto kernel_registrations = std::to_array<KernelRegistration>({
    {op_id<primitives::Cat>, select_cat_kernel},
    {op_id<primitives::SliceBackward>, select_slice_backward_kernel},
    {op_id<primitives::Gather>, select_gather_kernel},
    {op_id<primitives::ScatterAdd>, select_scatter_add_kernel},
    {op_id<primitives::ArgExtreme>, select_arg_extreme_kernel},
    {op_id<primitives::Cumsum>, select_cumsum_kernel},
    {op_id<primitives::Iota>, select_iota_kernel},
    {op_id<primitives::Random>, select_random_kernel},
    {op_id<primitives::Conv>, select_conv_kernel},
    {op_id<primitives::ConvBackwardInput>, select_conv_kernel},
    {op_id<primitives::ConvBackwardWeight>, select_conv_kernel},
    {op_id<primitives::MaxPool>, select_pool_depthwise_kernel},
    {op_id<primitives::MaxPoolBackward>, select_pool_depthwise_kernel},
    {op_id<primitives::SumPool>, select_pool_depthwise_kernel},
    {op_id<primitives::SumPoolBackward>, select_pool_depthwise_kernel},
    {op_id<primitives::Cholesky>, select_factorization_kernel},
    {op_id<primitives::SolveTriangular>, select_factorization_kernel},
    {op_id<primitives::Solve>, select_factorization_kernel},
    {op_id<primitives::Logdet>, select_factorization_kernel},
});

/// Null for a primitive that is not standalone.
template <class Primitive>
consteval KernelSelector find_selector() {
    constexpr auto count = std::ranges::count(kernel_registrations, op_id<Primitive>, &KernelRegistration::op);
    static_assert(count == (Primitive::kind == PrimitiveKind::standalone ? 1 : 0),
                  "kernel_registrations must list each standalone primitive once, and no other primitive");
    if (count == 0) return nullptr;
    return std::ranges::find(kernel_registrations, op_id<Primitive>, &KernelRegistration::op)->selector;
}

/// Indexed by `Op`.
constexpr std::array selectors = []<class... Primitives>(primitives::TypeList<Primitives...>) {
    return std::array{find_selector<Primitives>()...};
}(primitives::List{});

}  // namespace

StandaloneKernel select_standalone_kernel(const KernelCall& call) { return selectors[to_index(call.op)](call); }

}  // namespace xg::detail::cpu
