#include <xgrad/autodiff/cpu/gemm/sum_tree.hpp>
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

namespace xg::detail::cpu {

void SumTree::move_to_levels(Index term_index) const {
    const BlockCopy copy(dtype);
    Block source = sums;
    for (Index level = 0, count = term_index; count % fan_in == 0; ++level) {
        count /= fan_in;  // the number of sums that `level` has received, including this one
        const Block destination = get_level(level);
        count % fan_in == 1 ? copy(source, destination, row_count, column_count) : add(source, destination);
        source = destination;
    }
    double zero = 0;
    copy({reinterpret_cast<std::byte*>(&zero), 0, 0}, sums, row_count, column_count);
}

void SumTree::add_levels(Index last_term_index) const {
    for (Index level = 0, count = last_term_index / fan_in; count > 0; ++level, count /= fan_in) {
        if (count % fan_in != 0) add(get_level(level), sums);
    }
}

Block SumTree::get_level(Index level) const {
    return {levels + level * row_count * column_count * get_dtype_size(dtype), column_count, 1};
}

void SumTree::add(const Block& source, const Block& destination) const {
    const TileKernel kernel = get_kernel_table().ops[to_index(op_id<primitives::Add>)][to_index(dtype)].tile;
    kernel({kernel, {0, 1, 1}, 0, Extent::tile}, std::array{source, destination}.data(), row_count, column_count);
}

}  // namespace xg::detail::cpu
