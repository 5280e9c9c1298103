// The tile of a job without a matmul: a few segments per block, which the block can reduce.
namespace xg::kernels {

/// Reduces `values` with the primitive `P` in a fixed binary tree: element i is combined with element i + Count / 2.
template <class P, class T, int Count>
T reduce_pairwise(const T (&values)[Count]) {
    if constexpr (Count == 1) {
        return values[0];
    } else {
        T half[Count / 2];
#pragma unroll
        for (int i = 0; i < Count / 2; ++i)
            half[i] = P::formula(Lane<T>(values[i]), Lane<T>(values[i + Count / 2])).value;
        return reduce_pairwise<P>(half);
    }
}

/// The job's elements have the shape (outer, length, inner), and a segment is up to `segment_length` consecutive
/// positions along the middle axis. If `IsContiguous` (inner == 1), adjacent threads work on the same segment, and
/// otherwise on adjacent segments, so that loads coalesce.
template <class I, int ThreadsPerSegment, int ElementsPerThread, bool IsContiguous>
class SegmentTile {
public:
    static constexpr int elements_per_thread = ElementsPerThread;

    SegmentTile(I block, I outer, I length, I inner, I segment_length) : stride_(ThreadsPerSegment * inner) {
        constexpr int segments_per_block = block_size / ThreadsPerSegment;
        const int thread = get_thread_index();
        const I segments_per_axis = divide(length + segment_length - 1, segment_length);
        const I unclamped_index =
            block * segments_per_block + (IsContiguous ? thread / ThreadsPerSegment : thread % segments_per_block);
        const I rank = IsContiguous ? thread % ThreadsPerSegment : thread / segments_per_block;
        I outer_index = segment_index = std::min(unclamped_index, outer * segments_per_axis * inner - 1);
        const I inner_index = pop_coordinate(outer_index, inner);
        const I start = pop_coordinate(outer_index, segments_per_axis) * segment_length;
        first_index_ = (outer_index * length + start + rank) * inner + inner_index;
        remaining_count_ = unclamped_index == segment_index ? std::min(segment_length, length - start) - rank : 0;
        is_segment_leader = unclamped_index == segment_index && rank == 0;
    }

    /// Whether this thread's element `e` lies inside the tensor.
    bool is_valid(int e) const { return e * ThreadsPerSegment < remaining_count_; }
    /// The row-major index of this thread's element `e`. It is 0 for an invalid element, so that any load is safe.
    I get_index(int e) const { return is_valid(e) ? first_index_ + e * stride_ : 0; }

    /// Returns the segment's reduction to all of its threads. The tree is that of `reduce_pairwise` for any
    /// `ThreadsPerSegment`, so fused and eager results are bitwise identical.
    template <class P, class T>
    T reduce(const T (&values)[ElementsPerThread]) const {
        constexpr T identity_element = P::template identity_element<T>;
        T padded[ElementsPerThread];
#pragma unroll
        for (int e = 0; e < ElementsPerThread; ++e) padded[e] = is_valid(e) ? values[e] : identity_element;
        T pair[2]{identity_element, reduce_within_warp<P>(reduce_across_warps<P>(reduce_pairwise<P>(padded)))};
        return reduce_pairwise<P>(pair);
    }

    I segment_index;         ///< also the index of the segment's element in a reduction's result
    bool is_segment_leader;  ///< whether this thread stores the per-segment values

private:
    static constexpr int warp_size = 32;
    /// The difference in thread index between consecutive threads of one segment.
    static constexpr int thread_stride = IsContiguous ? 1 : block_size / ThreadsPerSegment;
    static constexpr int thread_span = thread_stride * ThreadsPerSegment;

    template <class P, class T>
    static T reduce_across_warps(T partial) {
        constexpr int step = std::max(thread_stride, warp_size);
        if constexpr (thread_span > step) {
            const int thread = get_thread_index();
            T* const shared = get_shared_memory<T>();
            __syncthreads();
            shared[thread] = partial;
            __syncthreads();
            T partials[thread_span / step];
#pragma unroll
            for (int i = 0; i < thread_span / step; ++i)
                partials[i] = shared[thread / thread_span * thread_span + thread % step + i * step];
            partial = reduce_pairwise<P>(partials);
        }
        return partial;
    }

    template <class P, class T>
    static T reduce_within_warp(T partial) {
#pragma unroll
        for (int distance = std::min(thread_span, warp_size) / 2; distance >= thread_stride; distance /= 2) {
            const T other = __shfl_xor_sync(~0U, partial, distance);
            const bool is_lower_lane = (get_thread_index() & distance) == 0;
            T pair[2]{is_lower_lane ? partial : other, is_lower_lane ? other : partial};
            partial = reduce_pairwise<P>(pair);
        }
        return partial;
    }

    I first_index_;
    I stride_;
    I remaining_count_;  // the segment's elements from this thread's first one on
};

}  // namespace xg::kernels
