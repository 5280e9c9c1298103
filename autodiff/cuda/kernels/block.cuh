// Kernel arguments, shared memory and index arithmetic.
//
// Throughout kernels/, the template parameter `I` is the index type: `int` if every index and offset of the job fits
// in it, and otherwise `Index`.
namespace xg::kernels {

using Index = long long;
using UInt64 = unsigned long long;

/// Threads per block. It must equal `block_size` in job.hpp.
constexpr int block_size = 256;

/// A kernel's only parameter. Each value is a size, a device address or 8 bytes of host data.
template <int Count>
struct Arguments {
    UInt64 values[Count];
};

template <class T>
T* as_global_pointer(UInt64 address) {
    T* const elements = reinterpret_cast<T*>(address);
    __builtin_assume(__isGlobal(elements));
    return elements;
}

/// The elements of a host operand that was passed by value, starting at the argument `first`.
template <class T>
const T* as_inline_array(const UInt64& first) {
    return reinterpret_cast<const T*>(&first);
}

template <class T>
T* get_shared_memory() {
    extern __shared__ __align__(16) char shared_bytes[];
    return reinterpret_cast<T*>(shared_bytes);
}

inline int get_thread_index() { return static_cast<int>(threadIdx.x); }

/// With programmatic dependent launch, a kernel starts before its predecessor ends. It must not access global memory
/// before this call.
inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// For non-negative operands. Unsigned division is faster than signed.
inline int divide(int a, int b) { return static_cast<int>(static_cast<unsigned>(a) / static_cast<unsigned>(b)); }
inline Index divide(Index a, Index b) { return static_cast<Index>(static_cast<UInt64>(a) / static_cast<UInt64>(b)); }

/// Returns the coordinate of the row-major `index` along its last axis, of `size` elements, and divides `index` by
/// `size`.
template <class I>
I pop_coordinate(I& index, I size) {
    const I dividend = index;
    index = divide(dividend, size);
    return dividend - index * size;
}

/// Maps a row-major index to an offset in elements.
template <class I, int Rank>
struct OffsetCalculator {
    I operator()(I index) const {
        I offset = 0;
#pragma unroll
        for (int axis = Rank - 1; axis > 0; --axis) offset += pop_coordinate(index, sizes[axis]) * strides[axis];
        return offset + index * strides[0];
    }

    I sizes[Rank];
    I strides[Rank];
};

}  // namespace xg::kernels

/// Loops `e` over this thread's elements of the local variable `tile`.
#define XGRAD_FOR_EACH_ELEMENT _Pragma("unroll") for (int e = 0; e < decltype(tile)::elements_per_thread; ++e)
