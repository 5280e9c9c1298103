// Matmuls too small to fill the GPU, where latency matters more than throughput. A block computes a small output tile,
// and splits K among groups of its threads.
namespace xg::kernels {

/// Starts an asynchronous copy of `byte_count` bytes to shared memory, padded with zeros to `Size` bytes.
template <int Size>
void copy_async(void* destination, const void* source, int byte_count) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(destination));
    if constexpr (Size == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(byte_count)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source), "n"(Size),
                     "r"(byte_count)
                     : "memory");
    }
}
inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
/// Waits for all committed groups of copies except the latest `PendingCount`.
template <int PendingCount>
void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PendingCount) : "memory");
}

/// A or B in global memory. The outer axis is the rows of A, or the columns of B.
template <class T, class I>
struct MatmulOperand {
    const T* data;
    I outer_stride;
    I k_stride;
};

/// `OuterSize` by `ChunkSize` elements of an operand in shared memory, in the operand's own memory order: K is the
/// contiguous axis if `IsKMajor`. Each thread multiplies `OuterPerThread` positions of the outer axis.
template <class T, int OuterSize, int OuterPerThread, int ChunkSize, bool IsKMajor>
struct Panel {
    static constexpr int vector_size = 16 / sizeof(T);
    static constexpr int row_count = IsKMajor ? OuterSize : ChunkSize;
    static constexpr int column_count = IsKMajor ? ChunkSize : OuterSize;
    static constexpr int pitch = column_count + vector_size;  // padded to avoid bank conflicts
    static constexpr int size = row_count * pitch;

    /// Starts loading the chunk at `k_start`. Positions beyond `outer_size` or `k_size` are filled with zeros.
    template <class I>
    static void load(T* panel, const MatmulOperand<T, I>& operand, I outer_size, I k_start, I k_size) {
        const T* const source = operand.data + k_start * operand.k_stride;
        const I row_stride = IsKMajor ? operand.outer_stride : operand.k_stride;
        const I column_stride = IsKMajor ? operand.k_stride : operand.outer_stride;
        const I valid_row_count = IsKMajor ? outer_size : k_size - k_start;
        const I valid_column_count = IsKMajor ? k_size - k_start : outer_size;
        if (column_stride == 1 && row_stride % vector_size == 0 && reinterpret_cast<UInt64>(operand.data) % 16 == 0) {
            load_vectors<vector_size>(panel, source, row_stride, I{1}, valid_row_count, valid_column_count);
        } else {
            load_vectors<1>(panel, source, row_stride, column_stride, valid_row_count, valid_column_count);
        }
    }

    template <int VectorSize, class I>
    static void load_vectors(T* panel, const T* source, I row_stride, I column_stride, I valid_row_count,
                             I valid_column_count) {
        constexpr int vectors_per_row = column_count / VectorSize;
        const int column = get_thread_index() % vectors_per_row * VectorSize;
        const int byte_count =
            static_cast<int>(std::max<I>(std::min<I>(valid_column_count - column, VectorSize), 0) * sizeof(T));
#pragma unroll
        for (int first_row = 0; first_row < row_count; first_row += block_size / vectors_per_row) {
            const int row = first_row + get_thread_index() / vectors_per_row;
            const bool is_valid = row < valid_row_count && byte_count > 0;
            if (row_count * vectors_per_row >= block_size || row < row_count) {
                copy_async<VectorSize * sizeof(T)>(panel + row * pitch + column,
                                                   source + (is_valid ? row * row_stride + column * column_stride : 0),
                                                   is_valid ? byte_count : 0);
            }
        }
    }

    /// The outer index of position `i` of a thread. In both orders, adjacent threads read different banks.
    static int get_outer_index(int thread_coordinate, int i) {
        constexpr int thread_count = OuterSize / OuterPerThread;
        return IsKMajor ? thread_coordinate + i * thread_count : (i / 4 * thread_count + thread_coordinate) * 4 + i % 4;
    }

    /// Reads a thread's positions of the outer axis, for the 4 values of K from `k_start`.
    static void read_fragment(const T* panel, int thread_coordinate, int k_start, T (&fragment)[OuterPerThread][4]) {
        struct alignas(16) Vector4 {
            T elements[4];
        };
#pragma unroll
        for (int i = 0; i < OuterPerThread; ++i) {
            const int offset = IsKMajor ? get_outer_index(thread_coordinate, i) * pitch + k_start
                                        : (k_start + i % 4) * pitch + get_outer_index(thread_coordinate, i / 4 * 4);
            const Vector4 vector = *reinterpret_cast<const Vector4*>(panel + offset);
#pragma unroll
            for (int j = 0; j < 4; ++j)
                (IsKMajor ? fragment[i][j] : fragment[i / 4 * 4 + j][i % 4]) = vector.elements[j];
        }
    }
};

/// `TileRows` by `TileColumns` elements of one output matrix. A thread accumulates `RowsPerThread` by 4 of them over
/// its group's part of K.
template <class I, int TileRows, int TileColumns, int RowsPerThread>
class MatmulTile {
public:
    static constexpr int elements_per_thread = TileRows * TileColumns / block_size;

    MatmulTile(I block, I row_count, I column_count)
        : batch_index(block), row_count_(row_count), column_count_(column_count) {
        first_column_ =
            pop_coordinate(batch_index, divide(column_count + TileColumns - 1, I{TileColumns})) * TileColumns;
        first_row_ = pop_coordinate(batch_index, divide(row_count + TileRows - 1, I{TileRows})) * TileRows;
    }

    // These two have the same meaning as in SegmentTile.
    bool is_valid(int e) const {
        return first_row_ + get_row(e) < row_count_ && first_column_ + get_column() < column_count_;
    }
    I get_index(int e) const {
        return is_valid(e)
                   ? (batch_index * row_count_ + first_row_ + get_row(e)) * column_count_ + first_column_ + get_column()
                   : 0;
    }

    /// Iterates over K in chunks of `ChunkSize`, with a pipeline of `StageCount` chunks in shared memory.
    template <int ChunkSize, int StageCount, bool IsKMajorA, bool IsKMajorB, class T>
    void multiply(MatmulOperand<T, I> a, MatmulOperand<T, I> b, I k_size, T (&result)[elements_per_thread]) const {
        using PanelA = Panel<T, TileRows, RowsPerThread, ChunkSize, IsKMajorA>;
        using PanelB = Panel<T, TileColumns, 4, ChunkSize, IsKMajorB>;
        a.data += first_row_ * a.outer_stride;
        b.data += first_column_ * b.outer_stride;
        const auto get_panels = [](I chunk) {
            return get_shared_memory<T>() + chunk % StageCount * (PanelA::size + PanelB::size);
        };
        const auto prefetch_chunk = [&](I chunk) {
            if (chunk * ChunkSize < k_size) {
                PanelA::load(get_panels(chunk), a, row_count_ - first_row_, chunk * ChunkSize, k_size);
                PanelB::load(get_panels(chunk) + PanelA::size, b, column_count_ - first_column_, chunk * ChunkSize,
                             k_size);
            }
            commit_copies();
        };

        T sums[RowsPerThread][4]{};
        constexpr int prefetch_distance = std::max(StageCount - 1, 1);
#pragma unroll
        for (int chunk = 0; chunk < prefetch_distance; ++chunk) prefetch_chunk(chunk);
#pragma unroll 1
        for (I chunk = 0; chunk * ChunkSize < k_size; ++chunk) {
            wait_for_copies<prefetch_distance - 1>();
            __syncthreads();
            if constexpr (StageCount > 1) prefetch_chunk(chunk + prefetch_distance);
            accumulate_chunk<PanelA, PanelB, ChunkSize>(get_panels(chunk), sums);
        }
        reduce_groups<PanelA, PanelB>(sums, result);
    }

    I batch_index;

private:
    static constexpr int group_size = TileRows / RowsPerThread * TileColumns / 4;
    static constexpr int group_count = block_size / group_size;

    // The position in the tile of this thread's output element `e`.
    static int get_row(int e) { return (get_thread_index() + e * block_size) / TileColumns; }
    static int get_column() { return get_thread_index() % TileColumns; }

    // This thread's split-K group, and its coordinates within the group.
    static int get_group() { return get_thread_index() / group_size; }
    static int get_thread_row() { return get_thread_index() % group_size / (TileColumns / 4); }
    static int get_thread_column() { return get_thread_index() % (TileColumns / 4); }

    template <class PanelA, class PanelB, int ChunkSize, class T>
    static void accumulate_chunk(const T* panels, T (&sums)[RowsPerThread][4]) {
#pragma unroll
        for (int k_start = 0; k_start < ChunkSize; k_start += 4 * group_count) {
            T a[RowsPerThread][4];
            T b[4][4];
            PanelA::read_fragment(panels, get_thread_row(), k_start + get_group() * 4, a);
            PanelB::read_fragment(panels + PanelA::size, get_thread_column(), k_start + get_group() * 4, b);
#pragma unroll
            for (int step = 0; step < 4 * RowsPerThread * 4; ++step) {
                const int k = step / (RowsPerThread * 4);
                const int i = step / 4 % RowsPerThread;
                const int j = step % 4;
                sums[i][j] = ::fma(a[i][k], b[j][k], sums[i][j]);
            }
        }
    }

    /// Adds the groups' partial sums through shared memory, in a fixed order.
    template <class PanelA, class PanelB, class T>
    static void reduce_groups(const T (&sums)[RowsPerThread][4], T (&result)[elements_per_thread]) {
        const auto get_partial = [](int group, int row, int column) -> T& {
            return get_shared_memory<T>()[(group * TileRows + row) * (TileColumns + 1) + column];
        };
        __syncthreads();
#pragma unroll
        for (int i = 0; i < RowsPerThread * 4; ++i) {
            get_partial(get_group(), PanelA::get_outer_index(get_thread_row(), i / 4),
                        PanelB::get_outer_index(get_thread_column(), i % 4)) = sums[i / 4][i % 4];
        }
        __syncthreads();
#pragma unroll
        for (int e = 0; e < elements_per_thread; ++e) {
            T partials[group_count];
#pragma unroll
            for (int group = 0; group < group_count; ++group)
                partials[group] = get_partial(group, get_row(e), get_column());
            result[e] = reduce_pairwise<primitives::Sum>(partials);
        }
    }

    I row_count_;
    I column_count_;
    I first_row_;
    I first_column_;
};

}  // namespace xg::kernels
