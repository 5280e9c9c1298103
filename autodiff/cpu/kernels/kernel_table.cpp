#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>
#include <xgrad/autodiff/ir/call.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <cstdlib>
#include <sstream>

namespace xg {
namespace detail::cpu {
namespace {

struct InstructionSet {
    const char* name;
    bool is_supported;
    std::array<void (*)(KernelTable&), 3> registration_functions;
};

#if defined(XGRAD_HAS_AVX2) || defined(XGRAD_HAS_AVX512)
bool supports_avx2() {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

#ifdef XGRAD_HAS_AVX512
bool supports_avx512() {
    return supports_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}
#endif

/// The instruction sets that this build has kernels for, fastest first.
auto get_instruction_sets() {
    return std::array{
#ifdef XGRAD_HAS_AVX512
        InstructionSet{
            "avx512",
            supports_avx512(),
            {avx512::register_elementwise_kernels, avx512::register_gemm_kernels, avx512::register_window_kernels}},
#endif
#ifdef XGRAD_HAS_AVX2
        InstructionSet{
            "avx2",
            supports_avx2(),
            {avx2::register_elementwise_kernels, avx2::register_gemm_kernels, avx2::register_window_kernels}},
#endif
#ifdef XGRAD_HAS_BASELINE
        InstructionSet{"baseline",
                       true,
                       {baseline::register_elementwise_kernels, baseline::register_gemm_kernels,
                        baseline::register_window_kernels}},
#endif
    };
}

KernelTable make_kernel_table() {
    const char* const setting = std::getenv("XGRAD_ISA");  // NOLINT(concurrency-mt-unsafe): read once
    const std::string_view requested = setting != nullptr ? setting : "";
    std::ostringstream supported_names;
    for (const InstructionSet& set : get_instruction_sets()) {
        if (!set.is_supported) continue;
        supported_names << ' ' << set.name;
        if (!requested.empty() && requested != set.name) continue;
        KernelTable table{};
        table.name = set.name;
        for (const auto register_kernels : set.registration_functions) register_kernels(table);
        return table;
    }
    detail::fail(
        "XGRAD_ISA", '\'', requested,
        "' is not an instruction set that this build and processor support; expected one of:", supported_names.str());
}

}  // namespace

const KernelTable& get_kernel_table() {
    static const KernelTable table = make_kernel_table();
    return table;
}

}  // namespace detail::cpu

std::string_view instruction_set() { return detail::cpu::get_kernel_table().name; }

}  // namespace xg
