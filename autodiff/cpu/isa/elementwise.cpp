// Instantiates a kernel for each primitive and dtype. An elementwise or reduce primitive without a `formula` is a
// compile error.
#include <xgrad/autodiff/cpu/isa/copy.hpp>
#include <xgrad/autodiff/cpu/isa/elementwise_loop.hpp>
#include <xgrad/autodiff/cpu/isa/philox.hpp>
#include <xgrad/autodiff/cpu/isa/search.hpp>
#include <xgrad/autodiff/primitives/all.hpp>

namespace xg::detail::cpu::XGRAD_ISA {
namespace {

template <class P, class T>
void register_op(KernelTable& table) {
    OpKernels& entry = table.ops[to_index(op_id<P>)][to_index(dtype_of<T>)];
    if constexpr (P::kind == PrimitiveKind::reduce) {
        entry.tile = ReduceKernel<P, T>::rows;
        entry.columns = ReduceKernel<P, T>::columns;
        entry.all_rows = ReduceKernel<P, T>::all_rows;
        if constexpr (std::is_base_of_v<primitives::Extreme, P>) {
            entry.search_rows = SearchKernel<P, T>::rows;
            entry.search_columns = SearchKernel<P, T>::columns;
        }
    } else if constexpr (std::is_base_of_v<primitives::Logic, P>) {
        entry.tile = run_logical_op<P>;
    } else if constexpr (P::kind == PrimitiveKind::elementwise && !std::is_same_v<P, primitives::Copy> &&
                         (P::accepts_integers || std::is_floating_point_v<T>)) {
        entry.tile = ElementwiseKernel<P, T>::tile;
        entry.single_vector = ElementwiseKernel<P, T>::single_vector;
    } else if constexpr (P::kind == PrimitiveKind::matmul) {
        static_assert(std::is_same_v<P, primitives::Matmul>, "the CPU's GEMM kernel implements only Matmul");
    }
}

template <class T, class... Ps>
void register_ops(KernelTable& table, primitives::TypeList<Ps...> /*list*/) {
    (register_op<Ps, T>(table), ...);
}

template <class From>
void register_copies(KernelTable& table) {
    table.copy[to_index(dtype_of<From>)] = {copy<From, bool>, copy<From, Index>, copy<From, float>, copy<From, double>};
}

}  // namespace

[[gnu::flatten]] void register_elementwise_kernels(KernelTable& table) {
    table.vector_bytes = sizeof(Vec<float>);
    register_ops<Index>(table, primitives::List{});
    register_ops<float>(table, primitives::List{});
    register_ops<double>(table, primitives::List{});
    register_copies<bool>(table);
    register_copies<Index>(table);
    register_copies<float>(table);
    register_copies<double>(table);
    table.pad_to_vector = {nullptr, pad_to_vector<Index>, pad_to_vector<float>, pad_to_vector<double>};
    table.generate_random_words = generate_random_words;
    table.transform_to_normal = {nullptr, nullptr, transform_to_normal<float>, transform_to_normal<double>};
}

}  // namespace xg::detail::cpu::XGRAD_ISA
