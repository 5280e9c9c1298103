// Dense factorizations, one matrix of a batch at a time. Threads split the batch, or the right-hand sides of a single
// system.
//
// Nearly all the work is done by the GEMM kernel. It can add but not subtract, so the matrix is stored negated.
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cmath>
#include <limits>

namespace xg::detail::cpu {
namespace {

/// The number of rows or columns that are processed one at a time between two large matmuls. It is a multiple of the
/// vector width.
constexpr Index factor_block_size = 16;

/// A strided view of a matrix.
template <class T>
struct MatrixView {
    /// Matrix `index` of a row-major batch.
    static MatrixView from_batch(const ArrayView& batch, Index index) {
        const Index row_count = batch.shape()[batch.shape().size() - 2];
        const Index column_count = batch.shape().back();
        return {batch.as<T>() + index * row_count * column_count, row_count, column_count, column_count};
    }

    T& operator()(Index row, Index column) const { return data[row * row_stride + column * column_stride]; }
    MatrixView submatrix(IndexRange rows, IndexRange columns) const {
        return {data + rows.begin * row_stride + columns.begin * column_stride, rows.size(), columns.size(), row_stride,
                column_stride};
    }
    MatrixView submatrix(IndexRange rows) const { return submatrix(rows, {0, column_count}); }
    MatrixView row(Index index) const { return submatrix({index, index + 1}); }
    MatrixView transposed() const { return {data, column_count, row_count, column_stride, row_stride}; }
    /// A view with the rows in reverse order.
    MatrixView reverse_rows() const {
        return {data + (row_count - 1) * row_stride, row_count, column_count, -row_stride, column_stride};
    }
    Block block() const { return {reinterpret_cast<std::byte*>(data), row_stride, column_stride}; }

    T* data;
    Index row_count;
    Index column_count;
    Index row_stride;
    Index column_stride = 1;
};

/// The row stride in scratch memory: an odd number of blocks, so that a column maps to different cache sets.
Index get_scratch_stride(Index column_count) { return round_up(column_count, factor_block_size) | factor_block_size; }

/// Advances `scratch` past the matrix. The last block of each row is zeroed, because the GEMM kernel reads all of it.
template <class T>
MatrixView<T> allocate_scratch_matrix(std::byte*& scratch, Index row_count, Index column_count) {
    const MatrixView<T> matrix{reinterpret_cast<T*>(scratch), row_count, column_count,
                               get_scratch_stride(column_count)};
    scratch += row_count * matrix.row_stride * Index{sizeof(T)};
    for (Index row = 0; row < row_count; ++row)
        std::fill_n(&matrix(row, (column_count - 1) / factor_block_size * factor_block_size), factor_block_size, T{0});
    return matrix;
}

/// destination = P(inputs...), for an elementwise primitive P.
template <class P, class T, class... Blocks>
void assign_elementwise(const MatrixView<T>& destination, const Blocks&... inputs) {
    const TileKernel kernel = get_kernel_table().ops[to_index(op_id<P>)][to_index(dtype_of<T>)].tile;
    const std::array blocks{inputs..., destination.block()};
    kernel({kernel, {0, 1, 2}, 0, Extent::tile}, blocks.data(), destination.row_count, destination.column_count);
}

template <class T>
void copy_matrix(const MatrixView<T>& destination, const MatrixView<T>& source) {
    const BlockCopy copy(dtype_of<T>);
    copy(source.block(), destination.block(), destination.row_count, destination.column_count);
}

template <class T>
void divide(const MatrixView<T>& matrix, T divisor) {
    assign_elementwise<primitives::Div>(matrix, matrix.block(), Block{reinterpret_cast<std::byte*>(&divisor), 0, 0});
}

/// c += a @ b.
template <class T>
void add_matmul(const MatrixView<T>& c, const MatrixView<T>& a, const MatrixView<T>& b) {
    if (c.row_count == 0 || c.column_count == 0 || a.column_count == 0) return;
    GemmTile tile{};
    tile.a = a.block();
    tile.b = b.block();
    tile.addend = tile.c = c.block();
    tile.row_count = c.row_count;
    tile.column_count = c.column_count;
    tile.inner_size = a.column_count;
    get_kernel_table().gemm[to_index(dtype_of<T>)].multiply(tile);
}

/// For each row of `x` in order, adds the preceding rows weighted by that row of `weights`, then calls `finish(row)`.
template <class T, class Finish>
void accumulate_preceding_rows(const MatrixView<T>& weights, const MatrixView<T>& x, Finish finish) {
    for (Index first = 0; first < x.row_count; first += factor_block_size) {
        const IndexRange block{first, std::min(first + factor_block_size, x.row_count)};
        add_matmul(x.submatrix(block), weights.submatrix(block, {0, first}), x.submatrix({0, first}));
        for (Index row = first; row < block.end; ++row) {
            add_matmul(x.row(row), weights.submatrix({row, row + 1}, {first, row}), x.submatrix({first, row}));
            finish(row);
        }
    }
}

/// Overwrites `x` with the solution of a @ solution = x.
template <class T>
void solve_by_substitution(const MatrixView<T>& negated_a, const MatrixView<T>& x, bool upper, bool unitriangular) {
    if (upper)
        return solve_by_substitution(negated_a.reverse_rows().transposed().reverse_rows().transposed(),
                                     x.reverse_rows(), false, unitriangular);
    accumulate_preceding_rows(negated_a, x, [&](Index row) {
        if (!unitriangular) divide(x.row(row), -negated_a(row, row));
    });
}

/// Replaces the upper triangle of -a, given in `u`, with the upper Cholesky factor of a.
template <class T>
void factorize_cholesky(const MatrixView<T>& u) {
    for (Index first = 0; first < u.row_count; first += factor_block_size) {
        const IndexRange rows{first, std::min(first + factor_block_size, u.row_count)};
        const MatrixView<T> above = u.submatrix({0, first}, {first, u.column_count});
        const MatrixView<T> band = u.submatrix(rows, {first, u.column_count});
        add_matmul(band, above.transposed().submatrix({0, band.row_count}), above);
        accumulate_preceding_rows(band.transposed(), band, [&](Index row) {
            const T square = -band(row, row);
            const T root = square > 0 ? std::sqrt(square) : std::numeric_limits<T>::quiet_NaN();
            divide(band.row(row), -root);
            band(row, row) = root;
            std::fill_n(&u(first + row, 0), first + row, T{0});
        });
    }
}

/// The index of the element of `row` with the largest magnitude.
template <class T>
Index find_max_magnitude(const MatrixView<T>& row) {
    const auto find_extreme = [&](Op extreme) {
        Index position = 0;
        get_kernel_table().ops[to_index(extreme)][to_index(dtype_of<T>)].search_rows(row.block(), 1, row.column_count,
                                                                                     &position);
        return position;
    };
    const Index argmax = find_extreme(op_id<primitives::Amax>);
    const Index argmin = find_extreme(op_id<primitives::Amin>);
    return row(0, argmax) >= -row(0, argmin) ? argmax : argmin;
}

/// Eliminates within `columns` of `a`, swapping entire rows, and returns the number of swaps. The columns are
/// transposed into `panel` to make them contiguous.
template <class T>
Index eliminate_panel(const MatrixView<T>& a, IndexRange columns, MatrixView<T> panel) {
    const MatrixView<T> block = a.submatrix({columns.begin, a.row_count}, columns);
    panel = panel.submatrix({0, block.column_count}, {0, block.row_count});
    copy_matrix(panel, block.transposed());
    Index swap_count = 0;
    for (Index column = 0; column < panel.row_count; ++column) {
        T* const pivot_column = &panel(column, 0);
        const Index pivot =
            column + find_max_magnitude(panel.submatrix({column, column + 1}, {column, panel.column_count}));
        if (pivot != column) {
            ++swap_count;
            T* const row = &a(columns.begin + column, 0);
            std::swap_ranges(row, row + a.column_count, &a(columns.begin + pivot, 0));
            for (Index other = 0; other < panel.row_count; ++other)
                std::swap(panel(other, column), panel(other, pivot));
        }
        if (pivot_column[column] == 0 || column + 1 == panel.column_count) continue;
        const IndexRange below{column + 1, panel.column_count};
        const IndexRange remaining{column + 1, panel.row_count};
        const MatrixView<T> multipliers = panel.submatrix({column, column + 1}, below);
        divide(multipliers, -pivot_column[column]);
        add_matmul(panel.submatrix(remaining, below), panel.submatrix(remaining, {column, column + 1}), multipliers);
    }
    copy_matrix(block, panel.transposed());
    return swap_count;
}

/// Gaussian elimination with partial pivoting: makes the leading square of `a` upper triangular, and leaves the
/// multipliers below the diagonal. Returns whether the number of row swaps is odd.
template <class T>
bool eliminate(const MatrixView<T>& a, std::byte* scratch) {
    const Index panel_width = a.row_count + factor_block_size;  // matmuls read full vectors from any column
    const MatrixView<T> panel{reinterpret_cast<T*>(scratch), factor_block_size, panel_width,
                              get_scratch_stride(panel_width)};
    std::fill_n(panel.data, std::min(a.row_count, factor_block_size) * panel.row_stride, T{0});
    Index swap_count = 0;
    for (Index first = 0; first < a.row_count; first += factor_block_size) {
        const IndexRange block{first, std::min(first + factor_block_size, a.row_count)};
        const IndexRange below{block.end, a.row_count};
        const IndexRange right{std::min(first + factor_block_size, a.column_count), a.column_count};
        swap_count += eliminate_panel(a, block, panel);
        accumulate_preceding_rows(a.submatrix(block, block), a.submatrix(block, right), [](Index /*row*/) {});
        add_matmul(a.submatrix(below, right), a.submatrix(below, block), a.submatrix(block, right));
    }
    return swap_count % 2 == 1;
}

template <class T>
T compute_log_determinant(const MatrixView<T>& negated_a, std::byte* scratch) {
    bool is_negative = eliminate(negated_a, scratch);
    double total = 0;
    for (Index i = 0; i < negated_a.row_count; ++i) {
        is_negative = is_negative != (negated_a(i, i) > 0);
        total += std::log(std::abs(static_cast<double>(negated_a(i, i))));
    }
    const bool is_singular = total == -std::numeric_limits<double>::infinity();
    return is_negative && !is_singular ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(total);
}

/// Processes matrix `index` of the batch, with `rhs_columns` of its right-hand side.
template <class T>
void factorize_matrix(const KernelCall& call, Index index, IndexRange rhs_columns, std::byte* scratch) {
    using primitives::Neg;
    const MatrixView<T> a = MatrixView<T>::from_batch(call.operands[0], index);
    const IndexRange all{0, a.row_count};
    // The right-hand side is stored to the right of the matrix, starting at a block boundary.
    const Index rhs_offset = round_up(a.column_count, factor_block_size);
    const MatrixView<T> augmented = allocate_scratch_matrix<T>(
        scratch, a.row_count, call.input_count == 1 ? a.column_count : rhs_offset + rhs_columns.size());
    const MatrixView<T> negated_a = augmented.submatrix(all, all);
    if (call.op == op_id<primitives::Cholesky>) {
        copy_matrix(negated_a, a.transposed());
        assign_elementwise<Neg>(negated_a, negated_a.block());
        factorize_cholesky(negated_a);
        return copy_matrix(MatrixView<T>::from_batch(call.output(), index), negated_a.transposed());
    }
    assign_elementwise<Neg>(negated_a, a.block());
    if (call.op == op_id<primitives::Logdet>) {
        call.output().as<T>()[index] = compute_log_determinant(negated_a, scratch);
        return;
    }
    const MatrixView<T> x = augmented.submatrix(all, {rhs_offset, augmented.column_count});
    for (Index row = 0; row < a.row_count; ++row)
        std::fill(&augmented(row, a.column_count), &augmented(row, rhs_offset), T{0});
    copy_matrix(x, MatrixView<T>::from_batch(call.operands[1], index).submatrix(all, rhs_columns));
    const bool is_general = call.op == op_id<primitives::Solve>;
    if (is_general) eliminate(augmented, scratch);
    const auto [upper, unitriangular] =
        is_general ? SolveTriangularParams{true, false} : call.params.as<SolveTriangularParams>();
    solve_by_substitution(negated_a, x, upper, unitriangular);
    copy_matrix(MatrixView<T>::from_batch(call.output(), index).submatrix(all, rhs_columns), x);
}

Index get_rhs_count(const KernelCall& call) { return call.input_count == 2 ? call.output().shape().back() : 0; }

template <class T>
void factorize(const KernelCall& call, WorkPartition partition, std::byte* scratch) {
    const Shape& shape = call.operands[0].shape();
    const Index matrix_count = shape.numel(0, shape.size() - 2);
    if (shape.back() == 0)
        return void(std::fill_n(call.output().as<T>(), matrix_count, T{0}));  // logdet of an empty matrix
    if (matrix_count == 1 && call.input_count == 2) {
        const IndexRange rhs_columns = partition.get_range(get_rhs_count(call), 4 * factor_block_size);
        if (rhs_columns.size() > 0) factorize_matrix<T>(call, 0, rhs_columns, scratch);
        return;
    }
    const IndexRange range = partition.get_range(matrix_count);
    for (Index index = range.begin; index < range.end; ++index)
        factorize_matrix<T>(call, index, {0, get_rhs_count(call)}, scratch);
}

}  // namespace

StandaloneKernel select_factorization_kernel(const KernelCall& call) {
    const Layout& a = *call.operands[0].layout;
    const Index order = a.shape.back();
    const double nanoseconds = static_cast<double>(a.element_count + call.output().layout->element_count) *
                               (2 + 0.005 * static_cast<double>(order));
    const Index element_count = order * get_scratch_stride(round_up(order, factor_block_size) + get_rhs_count(call)) +
                                factor_block_size * get_scratch_stride(order + factor_block_size);
    return {a.dtype == f32 ? factorize<float> : factorize<double>, nanoseconds,
            element_count * get_dtype_size(a.dtype)};
}

}  // namespace xg::detail::cpu
