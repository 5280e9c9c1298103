// The inner loops of convolution and pooling, other than GEMM.
#include <xgrad/autodiff/cpu/isa/vec.hpp>

#include <limits>

namespace xg::detail::cpu::XGRAD_ISA {
namespace {

/// Permutes the 32-bit words of a vector by one of a LanePermutation's index tables.
class WordPermutation {
public:
#if defined(__AVX512F__)
    XGRAD_INLINE explicit WordPermutation(const void* table)
        : indices_(_mm512_cvtepi8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(table)))),
          valid_mask_(_mm512_cmpge_epi32_mask(indices_, _mm512_setzero_si512())) {}

    /// The permuted words of `x`, with words of `fill` where the index is negative.
    template <class T>
    XGRAD_INLINE Vec<T> operator()(Vec<T> x, Vec<T> fill) const {
        return from_native<T>(
            _mm512_mask_permutexvar_ps(to_native<float>(fill), valid_mask_, indices_, to_native<float>(x)));
    }

private:
    __m512i indices_;
    __mmask16 valid_mask_;
#elif defined(__AVX2__)
    XGRAD_INLINE explicit WordPermutation(const void* table)
        : indices_(_mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(table)))) {}

    template <class T>
    XGRAD_INLINE Vec<T> operator()(Vec<T> x, Vec<T> fill) const {
        const __m256 permuted = _mm256_permutevar8x32_ps(to_native<float>(x), indices_);
        return from_native<T>(_mm256_blendv_ps(permuted, to_native<float>(fill), _mm256_castsi256_ps(indices_)));
    }

private:
    __m256i indices_;
#else
    XGRAD_INLINE explicit WordPermutation(const void* table) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are indices, not characters
        unroll<lanes<float>>([&](int word) { indices_[word] = static_cast<const std::int8_t*>(table)[word]; });
    }

    template <class T>
    XGRAD_INLINE Vec<T> operator()(Vec<T> x, Vec<T> fill) const {
        const Native<int> words = to_native<int>(x);
        Native<int> permuted{};
        unroll<lanes<float>>([&](int word) { permuted[word] = words[indices_[word] & (lanes<float> - 1)]; });
        const Native<int> is_invalid = indices_ < 0;
        return from_native<T>((permuted & ~is_invalid) | (to_native<int>(fill) & is_invalid));
    }

private:
    Native<int> indices_{};
#endif
};

/// One vector of window positions in each of `PlaneCount` planes, which amortizes loading the permutations.
template <class T, int PlaneCount, class Access, bool UsesPrefetch>
struct WindowVector {
    /// In planes. A plane is too short for the hardware prefetcher to detect a stream.
    static constexpr Index prefetch_distance = 8;
    using Vectors = std::array<Vec<T>, PlaneCount>;

    XGRAD_INLINE static Vectors broadcast(Vec<T> value) {
        Vectors vectors;
        unroll<PlaneCount>([&](int i) { vectors[i] = value; });
        return vectors;
    }

    /// Calls `action(i, tap, vector)` for each plane `i` and tap, last tap first. Padding elements have the value
    /// `fill`.
    template <class Action>
    XGRAD_INLINE void for_each_tap(const std::byte* planes, T fill, Action action) {
        const T* const origin = reinterpret_cast<const T*>(planes) + plane * job.plane_size;
        const LanePermutation* permutation = first;
        for (Index tap = job.tap_count - 1; tap >= 0; --tap) {
            Vectors vectors = broadcast(fill);
            do {
                const WordPermutation permute(&permutation->gather_indices);
                const T* const source = origin + permutation->offset;
                if (UsesPrefetch)
                    unroll<PlaneCount>(
                        [&](int i) { prefetch_line<0>(source + (i + prefetch_distance) * job.plane_size); });
                unroll<PlaneCount>(
                    [&](int i) { vectors[i] = permute(plane_access.load(source + i * job.plane_size), vectors[i]); });
            } while (!permutation++->is_last);
            unroll<PlaneCount>([&](int i) { action(i, tap, vectors[i]); });
        }
        end = permutation;
    }

    /// Adds `value(i, tap)` to the elements of each tap.
    template <class Value>
    XGRAD_INLINE void add_to_taps(Value value) {
        T* const origin = reinterpret_cast<T*>(job.planes) + plane * job.plane_size;
        const LanePermutation* permutation = first;
        for (Index tap = job.tap_count - 1; tap >= 0; --tap) {
            Vectors terms;
            unroll<PlaneCount>([&](int i) { terms[i] = value(i, tap); });
            do {
                const WordPermutation permute(&permutation->scatter_indices);
                T* const target = origin + permutation->offset;
                if (UsesPrefetch)
                    unroll<PlaneCount>(
                        [&](int i) { prefetch_line<1>(target + (i + prefetch_distance) * job.plane_size); });
                Vectors sums;
                // Adding -0 is an exact identity, even for the sign of a zero.
                unroll<PlaneCount>([&](int i) {
                    sums[i] = plane_access.load(target + i * job.plane_size) + permute(terms[i], Vec<T>(-0.0));
                });
                unroll<PlaneCount>([&](int i) { plane_access.store(target + i * job.plane_size, sums[i]); });
            } while (!permutation++->is_last);
        }
        end = permutation;
    }

    /// For each window, the first tap that holds its maximum or a NaN. Padding counts as -inf.
    XGRAD_INLINE Vectors find_max_taps(const std::byte* planes, Vectors& maxima) {
        Vectors taps = broadcast(0);
        maxima = broadcast(lowest);
        for_each_tap(planes, lowest, [&](int i, Index tap, Vec<T> x) XGRAD_INLINED {
            const Mask<T> is_new_max = (maxima[i] <= x) | ~(x == x);  // NOLINT(misc-redundant-expression)
            maxima[i] = select(is_new_max, x, maxima[i]);
            taps[i] = select(is_new_max, static_cast<int>(tap), taps[i]);
        });
        return taps;
    }

    /// `find_max_taps`, except that padding loses its ties with elements of -inf.
    XGRAD_INLINE Vectors find_unpadded_max_taps(const std::byte* planes) {
        Vectors maxima;
        Vectors taps = find_max_taps(planes, maxima);
        if (!job.has_leading_padding || !has_lowest(maxima)) [[likely]]
            return taps;
        for_each_tap(planes, 0, [&](int i, Index tap, Vec<T> x) XGRAD_INLINED {
            taps[i] = select((maxima[i] == lowest) & (x == lowest), static_cast<int>(tap), taps[i]);
        });
        return taps;
    }

    /// Whether any window's element of `values` is -inf. Lanes past the last column are not windows.
    XGRAD_INLINE bool has_lowest(const Vectors& values) const {
        Mask<T> is_lowest = values[0] == lowest;
        unroll<PlaneCount - 1>([&](int i) { is_lowest = is_lowest | (values[i + 1] == lowest); });
        if (!any(is_lowest)) [[likely]]
            return false;
        const LaneArray<T> flags(select(is_lowest, 1, 0));
        return any(PartialVector<T>(min_index(job.column_count - column, lanes<T>)).load(flags.elements) > 0);
    }

    XGRAD_INLINE T* get_panel_address(int i, Index tap) const {
        return get_element<T>(job.rows, (plane + i) * job.tap_count + tap) + column;
    }
    XGRAD_INLINE T& get_weight(int i, Index tap) const {
        return reinterpret_cast<T*>(job.extra)[(plane + i) * job.tap_count + tap];
    }

    XGRAD_INLINE Vectors load_rows() const {
        Vectors vectors;
        for_each_row([&](int i, const T* row, auto access) { vectors[i] = access.load(row); });
        return vectors;
    }
    XGRAD_INLINE void store_rows(const Vectors& vectors) const {
        for_each_row([&](int i, T* row, auto access) { access.store(row, vectors[i]); });
    }
    template <class Action>
    XGRAD_INLINE void for_each_row(Action action) const {
        const auto run_with_access = [&](auto access) XGRAD_INLINED {
            unroll<PlaneCount>([&](int i) { action(i, get_element<T>(job.rows, plane + i) + column, access); });
        };
        column + lanes<T> <= job.column_count ? run_with_access(FullVector<T>{})
                                              : run_with_access(PartialVector<T>(job.column_count - column));
    }

    static constexpr T lowest = -std::numeric_limits<T>::infinity();

    const WindowJob& job;
    Access plane_access;  ///< covers all lanes, unless a plane is smaller than a vector
    Index plane;
    Index column = 0;
    const LanePermutation* first = job.permutations;
    const LanePermutation* end = nullptr;
};

/// Calls `action(windows)` for each vector of positions, in up to `MaxPlaneCount` planes at a time.
template <class T, int MaxPlaneCount, bool UsesPrefetch = true, class Action>
XGRAD_INLINE void for_each_window_vector(const WindowJob& job_argument, Action action) {
    const WindowJob job = job_argument;
    Index plane = 0;
    const auto run_plane_blocks = [&]<int PlaneCount, class Access>(std::integral_constant<int, PlaneCount>,
                                                                    Access plane_access) XGRAD_INLINED {
        for (; plane + PlaneCount <= job.plane_count; plane += PlaneCount) {
            for (WindowVector<T, PlaneCount, Access, UsesPrefetch> windows{job, plane_access, plane};
                 windows.column < job.column_count; windows.column += lanes<T>) {
                action(windows);
                windows.first = windows.end;
            }
        }
    };
    const auto run_with_access = [&](auto plane_access) XGRAD_INLINED {
        run_plane_blocks(std::integral_constant<int, MaxPlaneCount>{}, plane_access);
        run_plane_blocks(std::integral_constant<int, 1>{}, plane_access);
    };
    job.plane_size >= lanes<T> ? run_with_access(FullVector<T>{}) : run_with_access(PartialVector<T>(job.plane_size));
}

/// The number of planes whose `vectors_per_plane` vectors fit in the registers.
constexpr int get_plane_block_size(int vectors_per_plane) {
    return (sizeof(Vec<float>) == 64 ? 8 : 4) / (vectors_per_plane > 2 ? 2 : 1);
}

template <class T>
[[gnu::flatten]] void gather(const WindowJob& job) {
    for_each_window_vector<T, 8, false>(job, [](auto& windows) XGRAD_INLINED {
        windows.for_each_tap(windows.job.planes, 0,
                             [&](int i, Index tap, Vec<T> x) { x.store(windows.get_panel_address(i, tap)); });
    });
}

template <class T>
[[gnu::flatten]] void scatter(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(2), false>(job, [](auto& windows) XGRAD_INLINED {
        windows.add_to_taps([&](int i, Index tap) { return Vec<T>::load(windows.get_panel_address(i, tap)); });
    });
}

/// A window of more taps is summed in blocks of this size. The largest window has as many blocks as a block has taps.
constexpr Index tap_block_size = 256;

template <class T, bool UsesBlocks>
[[gnu::flatten, gnu::noinline]] void sum_windows(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(2)>(job, [](auto& windows) XGRAD_INLINED {
        auto totals = windows.load_rows();
        auto sums = UsesBlocks ? windows.broadcast(0) : totals;
        const auto add_taps = [&](auto add) XGRAD_INLINED {
            windows.for_each_tap(windows.job.planes, 0, [&](int i, Index tap, Vec<T> x) XGRAD_INLINED {
                sums[i] = add(i, tap, x);
                if (!UsesBlocks || tap % tap_block_size != 0) [[likely]]
                    return;
                totals[i] = totals[i] + sums[i];
                sums[i] = 0;
            });
        };
        if (windows.job.extra == nullptr) {
            add_taps([&](int i, Index, Vec<T> x) { return sums[i] + x; });
        } else {
            add_taps([&](int i, Index tap, Vec<T> x) { return fma(x, windows.get_weight(i, tap), sums[i]); });
        }
        windows.store_rows(UsesBlocks ? totals : sums);
    });
}

template <class T>
void depthwise_forward(const WindowJob& job) {
    job.tap_count <= tap_block_size ? sum_windows<T, false>(job) : sum_windows<T, true>(job);
}

template <class T>
[[gnu::flatten]] void depthwise_backward_input(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(2)>(job, [](auto& windows) XGRAD_INLINED {
        const auto values = windows.load_rows();
        if (windows.job.extra == nullptr) return windows.add_to_taps([&](int i, Index) { return values[i]; });
        windows.add_to_taps([&](int i, Index tap) { return values[i] * windows.get_weight(i, tap); });
    });
}

template <class T>
[[gnu::flatten]] void depthwise_backward_weight(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(2)>(job, [](auto& windows) XGRAD_INLINED {
        const auto values = windows.load_rows();
        windows.for_each_tap(windows.job.planes, 0, [&](int i, Index tap, Vec<T> x) {
            T* const sums = reinterpret_cast<T*>(windows.job.extra) +
                            ((windows.plane + i) * windows.job.tap_count + tap) * lanes<T>;
            fma(x, values[i], Vec<T>::load(sums)).store(sums);
        });
    });
}

template <class T>
[[gnu::flatten]] void max_pool_forward(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(3)>(job, [](auto& windows) XGRAD_INLINED {
        auto selected = windows.broadcast(0);
        if (windows.job.extra == nullptr) {
            windows.find_max_taps(windows.job.planes, selected);
        } else {
            const auto max_taps = windows.find_unpadded_max_taps(windows.job.planes);
            windows.for_each_tap(windows.job.extra, 0, [&](int i, Index tap, Vec<T> x) {
                selected[i] = select(max_taps[i] == static_cast<int>(tap), x, selected[i]);
            });
        }
        windows.store_rows(selected);
    });
}

template <class T>
[[gnu::flatten]] void max_pool_backward(const WindowJob& job) {
    for_each_window_vector<T, get_plane_block_size(3)>(job, [](auto& windows) XGRAD_INLINED {
        const auto max_taps = windows.find_unpadded_max_taps(windows.job.extra);
        const auto values = windows.load_rows();
        windows.add_to_taps(
            [&](int i, Index tap) { return select(max_taps[i] == static_cast<int>(tap), values[i], 0); });
    });
}

template <class T>
constexpr WindowKernels window_kernels{gather<T>,
                                       scatter<T>,
                                       depthwise_forward<T>,
                                       depthwise_backward_input<T>,
                                       depthwise_backward_weight<T>,
                                       max_pool_forward<T>,
                                       max_pool_backward<T>};

}  // namespace

[[gnu::flatten]] void register_window_kernels(KernelTable& table) {
    table.windows[to_index(f32)] = window_kernels<float>;
    table.windows[to_index(f64)] = window_kernels<double>;
}

}  // namespace xg::detail::cpu::XGRAD_ISA
