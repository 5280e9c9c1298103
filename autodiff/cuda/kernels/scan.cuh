// Kernels that scan the middle axis of a row-major (outer, length, inner) tensor. They use no atomics, so they are
// deterministic.
namespace xg::kernels {

/// One thread's range of the scanned axis. Each of the outer * inner sequences is split among `ChunkCount` threads.
template <class I, int ChunkCount>
struct ScanChunk {
    static constexpr int sequences_per_block = block_size / ChunkCount;

    ScanChunk(I block, I outer, I length, I inner)
        : sequence_index(block * sequences_per_block + get_thread_index() % sequences_per_block),
          chunk_index(get_thread_index() / sequences_per_block) {
        const I chunk_size = divide(length + ChunkCount - 1, I{ChunkCount});
        const bool is_valid = sequence_index < outer * inner;
        begin = is_valid ? std::min(chunk_index * chunk_size, length) : 0;
        end = is_valid ? std::min(begin + chunk_size, length) : 0;
        I outer_index = sequence_index;
        const I inner_index = pop_coordinate(outer_index, inner);
        sequence_offset = outer_index * length * inner + inner_index;
    }

    /// Exchanges `value` among the sequence's threads. Chunk `k`'s value is at index `k * sequences_per_block`.
    template <class T>
    const T* all_gather(T value) const {
        get_shared_memory<T>()[get_thread_index()] = value;
        __syncthreads();
        return get_shared_memory<T>() + get_thread_index() % sequences_per_block;
    }

    I sequence_index;
    int chunk_index;
    I begin;
    I end;
    I sequence_offset;
};

/// `Accumulator` is double for floats, and unsigned for integers so that overflow wraps.
template <class Accumulator, int ChunkCount, class T, class I>
void cumsum(I block, const T* x, T* result, I outer, I length, I inner, bool is_reversed) {
    const ScanChunk<I, ChunkCount> chunk(block, outer, length, inner);
    const auto get_offset = [&](I i) { return chunk.sequence_offset + (is_reversed ? length - 1 - i : i) * inner; };
    Accumulator chunk_sum = 0;
    for (I i = chunk.begin; i < chunk.end && ChunkCount > 1; ++i)
        chunk_sum += static_cast<Accumulator>(x[get_offset(i)]);
    const Accumulator* const chunk_sums = chunk.all_gather(chunk_sum);
    Accumulator sum = 0;
    for (int k = 0; k < chunk.chunk_index; ++k) sum += chunk_sums[k * chunk.sequences_per_block];
    for (I i = chunk.begin; i < chunk.end; ++i)
        result[get_offset(i)] = static_cast<T>(sum += static_cast<Accumulator>(x[get_offset(i)]));
}

/// The index of the first NaN, or else of the first extreme value. `P` is Amax or Amin.
template <class P, int ChunkCount, class T, class I>
void arg_extreme(I block, const T* x, Index* result, I outer, I length, I inner) {
    const ScanChunk<I, ChunkCount> chunk(block, outer, length, inner);
    I best = chunk.begin < chunk.end ? chunk.begin : -1;
    const auto update_best = [&](I candidate) {
        const Lane<T> best_value = x[chunk.sequence_offset + best * inner];
        if (is_not_nan(best_value).value &&
            !P::is_no_better(Lane<T>(x[chunk.sequence_offset + candidate * inner]), best_value).value)
            best = candidate;
    };
    for (I i = chunk.begin + 1; i < chunk.end; ++i) update_best(i);
    const I* const candidates = chunk.all_gather(best);
    if (chunk.chunk_index > 0 || best < 0) return;
    for (int k = 1; k < ChunkCount && candidates[k * chunk.sequences_per_block] >= 0; ++k)
        update_best(candidates[k * chunk.sequences_per_block]);
    result[chunk.sequence_index] = best;
}

}  // namespace xg::kernels
