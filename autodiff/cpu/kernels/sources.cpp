// Kernels without tensor inputs: iota and the random distributions.
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cmath>
#include <numeric>
#include <utility>

namespace xg::detail::cpu {
namespace {

void fill_iota(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const IndexRange range = partition.get_range(call.output().layout->element_count);
    std::iota(call.output().as<Index>() + range.begin, call.output().as<Index>() + range.end, range.begin);
}

/// Calls `action(i, word)` for this partition of the output, with random word `i` of the draw. For the normal
/// distribution, `word` is the sample itself.
template <class Word, class Action>
void for_each_word(const KernelCall& call, WorkPartition partition, Action action) {
    constexpr Index words_per_block = random_block_size * 4 / Index{sizeof(Word)};
    constexpr Index chunk_size = 8 * words_per_block;
    const auto* const state = call.operands[0].as<std::uint64_t>();
    const IndexRange range = partition.get_range(call.output().layout->element_count, words_per_block);
    alignas(64) std::array<Word, chunk_size> words;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const Index offset = call.operands[0].layout->element_count > 2 ? static_cast<Index>(state[2]) : 0;
    for (Index first = range.begin; first < range.end;) {
        const Index skip_count = (offset + first) % words_per_block;
        const Index count = std::min(chunk_size - skip_count, range.end - first);
        const Index block_count = divide_up(skip_count + count, words_per_block);
        get_kernel_table().generate_random_words(state[0], state[1], (offset + first) / words_per_block, block_count,
                                                 words.data());
        if (call.params.as<RandomParams>().distribution == Distribution::normal)
            get_kernel_table().transform_to_normal[to_index(call.output().layout->dtype)](words.data(), block_count);
        for (Index i = 0; i < count; ++i) action(first + i, words.data()[skip_count + i]);
        first += count;
    }
}

/// Maps `word` to [0, range), with a bias below range / 2^64.
Index scale_to_range(Index range, std::uint64_t word) {
    return static_cast<Index>(__extension__(static_cast<unsigned __int128>(word) * static_cast<std::uint64_t>(range)) >>
                              64);
}

void fill_uniform_f32(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    for_each_word<std::uint32_t>(call, partition, [output = call.output().as<float>()](Index i, std::uint32_t word) {
        output[i] = static_cast<float>(static_cast<std::int32_t>(word >> 8)) * 0x1p-24F;
    });
}

void fill_uniform_f64(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    for_each_word<std::uint64_t>(call, partition, [output = call.output().as<double>()](Index i, std::uint64_t word) {
        output[i] = static_cast<double>(static_cast<Index>(word >> 11)) * 0x1p-53;
    });
}

template <class T>
void fill_normal(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    for_each_word<T>(call, partition, [output = call.output().as<T>()](Index i, T value) { output[i] = value; });
}

void fill_bernoulli(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const auto threshold = static_cast<std::int32_t>(std::lround(*call.operands[1].as<double>() * 0x1p30));
    for_each_word<std::uint32_t>(call, partition,
                                 [threshold, output = call.output().as<std::uint8_t>()](Index i, std::uint32_t word) {
                                     output[i] = static_cast<std::int32_t>(word >> 2) < threshold ? 1 : 0;
                                 });
}

void fill_integers(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const Index range = *call.operands[1].as<Index>();
    for_each_word<std::uint64_t>(call, partition,
                                 [range, output = call.output().as<Index>()](Index i, std::uint64_t word) {
                                     output[i] = scale_to_range(range, word);
                                 });
}

/// The inside-out Fisher-Yates shuffle.
void fill_permutation(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    for_each_word<std::uint64_t>(call, partition, [output = call.output().as<Index>()](Index i, std::uint64_t word) {
        output[i] = i;
        std::swap(output[i], output[scale_to_range(i + 1, word)]);
    });
}

}  // namespace

StandaloneKernel select_iota_kernel(const KernelCall& call) {
    return {fill_iota, 0.2 * static_cast<double>(call.output().layout->element_count)};
}

StandaloneKernel select_random_kernel(const KernelCall& call) {
    const double nanoseconds = 0.3 * static_cast<double>(call.output().layout->element_count);
    const bool is_f32 = call.output().layout->dtype == f32;
    switch (call.params.as<RandomParams>().distribution) {
        case Distribution::normal:
            return {is_f32 ? fill_normal<float> : fill_normal<double>, 2 * nanoseconds};
        case Distribution::uniform:
            return {is_f32 ? fill_uniform_f32 : fill_uniform_f64, nanoseconds};
        case Distribution::bernoulli:
            return {fill_bernoulli, nanoseconds};
        case Distribution::integers:
            return {fill_integers, nanoseconds};
        case Distribution::permutation:
            return {fill_permutation};
    }
    std::unreachable();
}

}  // namespace xg::detail::cpu
