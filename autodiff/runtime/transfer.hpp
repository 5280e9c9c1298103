// Reading values on the host, and copying them between the host and an accelerator.
#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>

namespace xg::detail {

/// The device on which an op with operands on `a` and `b` runs: an accelerator, if either is one.
constexpr Device select_device(Device a, Device b) { return a < b ? b : a; }

/// `x` in host memory, after running any pending ops. `function_name` is for the error under `freeze`.
Tensor materialize(std::string_view function_name, const Tensor& x);
/// The same for a read by user code, which `freeze` rejects even for constants, and `custom_op` counts.
Tensor read_host_data(std::string_view function_name, const Tensor& x);
/// The value of a boolean tensor with one element.
inline bool evaluate_condition(std::string_view function_name, const Tensor& condition) {
    return *materialize(function_name, condition).node().data != std::byte{0};
}

/// A contiguous host copy of a computed node on an accelerator.
Ref<Node> copy_to_host(const Node& node);
/// A contiguous copy of `x` on `device`, which differs from that of `x`. No tape records it.
Tensor copy_to_device(const Tensor& x, Device device);

/// Whether an accelerator takes input `index`, which is on the host, as a kernel argument.
bool is_passed_by_value(const Instruction& instruction, std::size_t index);
/// Throws unless input `index`, which is on the host, may be copied to `device` implicitly: a scalar, indices or a
/// mask.
void check_implicit_transfer(const Instruction& instruction, std::size_t index, Device device);

[[noreturn]] void fail_freezing_on_accelerator(Device device);

}  // namespace xg::detail
