// The gradients of slice and gather. Results are row-major (outer, length, inner). They use no atomics, so they are
// deterministic.
namespace xg::kernels {

/// Element `i` of a result that is zero except at `slice_length` positions of the middle axis, `step` apart from
/// `*start`, which hold `x`.
template <class T, class I>
T slice_backward(I i, const T* x, auto get_offset, I length, I inner, I slice_length, I step, const Index* start) {
    const I inner_index = pop_coordinate(i, inner);
    const I distance = pop_coordinate(i, length) - static_cast<I>(*start);
    const I slice_index = distance / step;
    const bool is_in_slice = distance % step == 0 && slice_index >= 0 && slice_index < slice_length;
    return is_in_slice ? x[get_offset((i * slice_length + slice_index) * inner + inner_index)] : T();
}

/// A sequence is the result's elements along `axis`, at fixed coordinates of the other axes.
template <class T, class I, int Rank>
struct Scatter {
    /// Calls `action(index, value)` for each element of `source` that is added to `sequence`, in order.
    void for_each_source(I sequence, auto action) const {
        I index_offset = 0;
        I source_offset = 0;
#pragma unroll
        for (int other_axis = Rank - 1; other_axis >= 0; --other_axis) {
            const I coordinate = pop_coordinate(sequence, sequence_shape[other_axis]);
            if (coordinate >= index_shape[other_axis]) return;
            index_offset += coordinate * index_strides[other_axis];
            source_offset += coordinate * source_strides[other_axis];
        }
        for (I k = 0; k < index_shape[axis]; ++k)
            action(static_cast<I>(indices[index_offset + k * index_strides[axis]]),
                   source[source_offset + k * source_strides[axis]]);
    }

    /// Element `i` of the result. It reads all of the sequence's indices, so it suits a few indices per sequence.
    T compute_element(I i, I length, I inner) const {
        const I inner_index = pop_coordinate(i, inner);
        const I position = pop_coordinate(i, length);
        T sum = 0;
        for_each_source(i * inner + inner_index, [&](I index, const T& value) {
            if (index == position) sum = (Lane<T>(sum) + value).value;
        });
        return sum;
    }

    /// For many indices per sequence. A thread writes the positions of one sequence that equal its rank modulo
    /// `threads_per_sequence`, which is a power of two.
    void run(I block, T* result, I outer, I length, I inner, I threads_per_sequence) const {
        I rank = block * block_size + get_thread_index();
        const I sequence = pop_coordinate(rank, outer * inner);
        if (rank >= threads_per_sequence) return;
        result += divide(sequence, inner) * length * inner + sequence % inner;
        for (I position = rank; position < length; position += threads_per_sequence) result[position * inner] = 0;
        for_each_source(sequence, [&](I index, const T& value) {
            if ((index & (threads_per_sequence - 1)) == rank)
                result[index * inner] = (Lane<T>(result[index * inner]) + value).value;
        });
    }

    const T* source;
    const Index* indices;
    int axis;
    I sequence_shape[Rank];  ///< the result's shape, with size 1 along `axis`
    I index_shape[Rank];     ///< it may be smaller than the result's along the other axes
    I index_strides[Rank];
    I source_strides[Rank];
};

}  // namespace xg::kernels
