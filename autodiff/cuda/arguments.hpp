// The source expressions for a kernel's sizes and operands, and the kernel arguments that they refer to.
#pragma once

#include <xgrad/autodiff/cuda/job.hpp>

#include <string>

namespace xg::detail::cuda {

/// How a launch obtains one 8-byte kernel argument.
struct ArgumentSource {
    enum class Kind : std::uint8_t {
        constant,   ///< `value` itself
        address,    ///< the device address of `address_slot`, plus `value` bytes
        host_data,  ///< `byte_count` bytes of host memory, `value` bytes after the address of `address_slot`
    };

    Kind kind;
    Index value;
    int address_slot = 0;
    int byte_count = 0;
};

enum class SizeMode : std::uint8_t {
    literal,   ///< sizes are constants in the source, which makes a plan's kernels faster
    argument,  ///< sizes other than 0 and 1 are arguments, so that eager ops seldom recompile for a new shape
};

/// Each `emit_` function returns CUDA source text, and appends the arguments that the text reads.
class ArgumentList {
public:
    explicit ArgumentList(SizeMode size_mode) : size_mode_(size_mode) {}

    /// A value of the job's index type `I`.
    std::string emit_size(Index size);
    /// The same, separated by commas.
    std::string emit_sizes(const Shape& sizes);
    /// A pointer to the operand's first element. The elements of a host operand are passed by value.
    std::string emit_pointer(const Operand& operand);
    /// The same, separated by commas.
    std::string emit_pointers(std::span<const Operand> operands);
    /// A function object that maps a row-major index in `shape` to an offset in elements.
    std::string emit_offset_calculator(const Shape& shape, const Strides& strides);
    /// The operand's element at the row-major `index` in `shape`, to which the operand broadcasts.
    std::string emit_element(const Operand& operand, const Shape& shape, std::string_view index);

    const std::vector<ArgumentSource>& sources() const { return sources_; }

private:
    std::string emit_argument(const ArgumentSource& source);

    SizeMode size_mode_;
    std::vector<ArgumentSource> sources_;
};

/// The element type's name in kernel source.
std::string_view get_type_name(DType dtype);
/// The name of the primitive's struct in kernel source.
std::string_view get_struct_name(Op op);

/// Statements of a kernel, and the launch resources that they need.
struct CodeFragment {
    std::string source;
    Index block_count;
    Index shared_memory_size = block_size * 8;  ///< in bytes; by default one element of any dtype per thread
};

}  // namespace xg::detail::cuda
