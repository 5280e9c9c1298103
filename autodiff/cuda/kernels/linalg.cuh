// Factorizations and solvers, with one block per matrix of the batch. Matrices are row-major. A singular matrix, or for
// Cholesky one that is not positive definite, gives a non-finite result.
namespace xg::kernels {

template <class T, class I>
struct Matrix {
    Matrix(T* batch, I batch_index, I height, I width)
        : data(batch + batch_index * height * width), row_count(height), column_count(width) {}

    T& operator()(I row, I column) const { return data[row * column_count + column]; }

    T* data;
    I row_count;
    I column_count;
};

/// Calls `action(row, column)` over a rectangle, in parallel on the block's threads, and then synchronizes them.
template <class I>
void for_each_cell(I row_begin, I row_end, I column_begin, I column_end, auto action) {
    for (I cell = get_thread_index(); cell < (row_end - row_begin) * (column_end - column_begin); cell += block_size) {
        I row = cell;
        const I column = pop_coordinate(row, column_end - column_begin);
        action(row_begin + row, column_begin + column);
    }
    __syncthreads();
}

template <class T, class I>
void copy_matrix(Matrix<T, I> source, Matrix<T, I> destination) {
    for_each_cell<I>(0, destination.row_count, 0, destination.column_count,
                     [&](I row, I column) { destination(row, column) = source(row, column); });
}

/// Solves the triangular system `a` in place: `x` is the right-hand side on entry, and the solution on return.
template <class T, class I>
void substitute(Matrix<T, I> a, Matrix<T, I> x, bool is_upper, bool is_unitriangular) {
    for (I step = 0; step < a.row_count; ++step) {
        const I k = is_upper ? a.row_count - 1 - step : step;
        if (!is_unitriangular)
            for_each_cell<I>(k, k + 1, 0, x.column_count, [&](I, I column) { x(k, column) /= a(k, k); });
        for_each_cell<I>(is_upper ? 0 : k + 1, is_upper ? k : a.row_count, 0, x.column_count,
                         [&](I row, I column) { x(row, column) = ::fma(-a(row, k), x(k, column), x(row, column)); });
    }
}

/// Gaussian elimination with partial pivoting on the augmented matrix [a | x]. It leaves U in the upper triangle of
/// `a`, and returns whether the number of row swaps is odd.
template <class T, class I>
bool eliminate(Matrix<T, I> a, Matrix<T, I> x) {
    bool has_odd_swap_count = false;
    for (I k = 0; k < a.row_count; ++k) {
        I pivot = k;
        for (I row = k + 1; row < a.row_count; ++row) {
            if (::fabs(a(row, k)) > ::fabs(a(pivot, k))) pivot = row;
        }
        __syncthreads();
        has_odd_swap_count ^= pivot != k;
        const auto augmented = [&](I row, I column) -> T& {
            return column < a.column_count ? a(row, column) : x(row, column - a.column_count);
        };
        for_each_cell<I>(0, 1, k, a.column_count + x.column_count, [&](I, I column) {
            const T previous = augmented(k, column);
            augmented(k, column) = augmented(pivot, column);
            augmented(pivot, column) = previous;
        });
        for_each_cell<I>(k + 1, a.row_count, k + 1, a.column_count + x.column_count, [&](I row, I column) {
            if (a(row, k) != 0) augmented(row, column) -= a(row, k) / a(k, k) * augmented(k, column);
        });
    }
    return has_odd_swap_count;
}

// In these four, `a` is a batch of (size, size) matrices, `b` of (size, column_count), and `scratch` is as large as
// `a`.

template <class T, class I>
void solve_triangular(I block, T* a, T* b, T* result, I size, I column_count, bool is_upper, bool is_unitriangular) {
    const Matrix x(result, block, size, column_count);
    copy_matrix(Matrix(b, block, size, column_count), x);
    substitute(Matrix(a, block, size, size), x, is_upper, is_unitriangular);
}

template <class T, class I>
void solve(I block, T* a, T* b, T* result, T* scratch, I size, I column_count) {
    const Matrix upper(scratch, block, size, size);
    const Matrix x(result, block, size, column_count);
    copy_matrix(Matrix(a, block, size, size), upper);
    copy_matrix(Matrix(b, block, size, column_count), x);
    eliminate(upper, x);
    substitute(upper, x, true, false);
}

template <class T, class I>
void logdet(I block, T* a, T* result, T* scratch, I size) {
    const Matrix upper(scratch, block, size, size);
    copy_matrix(Matrix(a, block, size, size), upper);
    bool is_negative = eliminate(upper, Matrix(scratch, block, size, I{0}));
    if (get_thread_index() > 0) return;
    double sum = 0;
    for (I k = 0; k < size; ++k) {
        sum += ::log(::fabs(static_cast<double>(upper(k, k))));
        is_negative ^= upper(k, k) < 0;
    }
    result[block] = static_cast<T>(is_negative && sum != -std::numeric_limits<double>::infinity() ? ::nan("") : sum);
}

template <class T, class I>
void cholesky(I block, T* a, T* result, I size) {
    const Matrix input(a, block, size, size);
    const Matrix lower(result, block, size, size);
    for_each_cell<I>(0, size, 0, size,
                     [&](I row, I column) { lower(row, column) = column <= row ? input(row, column) : 0; });
    for (I k = 0; k < size; ++k) {
        const T root = lower(k, k) > 0 ? ::sqrt(lower(k, k)) : static_cast<T>(::nan(""));
        __syncthreads();
        for_each_cell<I>(k, size, k, k + 1, [&](I row, I) { lower(row, k) = row == k ? root : lower(row, k) / root; });
        for_each_cell<I>(k + 1, size, k + 1, size, [&](I row, I column) {
            if (column <= row) lower(row, column) = ::fma(-lower(row, k), lower(column, k), lower(row, column));
        });
    }
}

}  // namespace xg::kernels
