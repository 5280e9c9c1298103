// The errors for an op that a backend lacks, and for a device that is unavailable.
#include "support/checks.hpp"

#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::detail {
namespace {

/// Supports every op except Cholesky and a reverse Cumsum. It cannot allocate or run anything.
class PartialBackend final : public Backend {
public:
    PartialBackend() : Backend(BackendTraits{}) {}

    bool supports(Op op, const PackedParams& params) const override {
        if (op == op_id<primitives::Cumsum>) return !params.as<CumsumParams>().reverse;
        return op != op_id<primitives::Cholesky>;
    }

    std::string get_device_name() const override { fail_unexpected_call(); }
    void synchronize() const override { fail_unexpected_call(); }
    bool supports_bf16() const override { fail_unexpected_call(); }
    Ref<detail::Storage> allocate(Index) const override { fail_unexpected_call(); }
    void copy_from_host(std::byte*, const std::byte*, Index) const override { fail_unexpected_call(); }
    void copy_to_host(std::byte*, const std::byte*, Index) const override { fail_unexpected_call(); }
    MemoryUsage get_memory_usage() const override { fail_unexpected_call(); }
    Index get_free_memory() const override { fail_unexpected_call(); }
    void release_memory() const override { fail_unexpected_call(); }
    void run(const KernelCall&) const override { fail_unexpected_call(); }
    void run_all(std::span<const KernelCall>) const override { fail_unexpected_call(); }
    std::unique_ptr<Executable> lower(Graph&, const CompileOptions&, Plan&) const override { fail_unexpected_call(); }
    Index choose_reduction_run_length(Index, Index, Index, bool) const override { fail_unexpected_call(); }
    bool should_reduce_columns_first(Index, Index) const override { fail_unexpected_call(); }
    int choose_split_k_count(const Shape&, Index, bool) const override { fail_unexpected_call(); }
    Index choose_conv_chunk_count(const Shape&, const Shape&) const override { fail_unexpected_call(); }

private:
    [[noreturn]] static void fail_unexpected_call() { throw std::logic_error("PartialBackend has only supports()"); }
};

TEST_CASE("check_supported throws an error that names the unsupported op and the device") {
    const PartialBackend backend;
    constexpr Op cholesky_op = op_id<primitives::Cholesky>;
    constexpr Op cumsum_op = op_id<primitives::Cumsum>;
    const auto check = [&](Device device, Op op, const PackedParams& params) {
        return [=, &backend] { check_supported(backend, device, op, params); };
    };
    CHECK(test::throws_error(check(Device::cuda, cholesky_op, {}), "cholesky", {"not implemented", "device cuda"}));
    CHECK(test::throws_error(check(Device::cpu, cholesky_op, {}), "cholesky", {"device cpu"}));
    CHECK(test::throws_error(check(Device::cuda, cumsum_op, CumsumParams{0, true}), "cumsum", {"device cuda"}));
    CHECK_NOTHROW(check(Device::cuda, cumsum_op, CumsumParams{0, false})());
    CHECK_NOTHROW(check(Device::cuda, op_id<primitives::Add>, {})());
}

TEST_CASE("using an unavailable cuda device throws an Error, and leaves the thread usable") {
    CHECK(is_available(Device::cpu));
    if (is_available(Device::cuda)) return;

    const Tensor x = tensor({1.0, 2.0});
    const auto run_in_device_scope = [](const std::function<Tensor()>& factory) {
        const DeviceScope scope(Device::cuda);
        to_vector<double>(factory());
    };
    const std::vector<std::function<void()>> actions{
        [] { device_name(Device::cuda); },
        [&] { (x + 1).to(Device::cuda); },
        [&] { run_in_device_scope([] { return zeros({3}); }); },
        [&] { run_in_device_scope([] { return arange(3); }); },
        [&] { run_in_device_scope([] { return rand({3}); }); },
        [&] { run_in_device_scope([] { return tensor({1.0, 2.0}); }); },
    };
    const auto compiled_square = compile([](const Tensor& t) { return t * t; });
    for (std::size_t index = 0; index < actions.size(); ++index) {
        CAPTURE(index);
        Tape tape;
        CHECK_THROWS_AS(actions[index](), Error);
        CHECK_THROWS_AS(compile(actions[index])(), Error);
        CHECK(default_device() == Device::cpu);
        CHECK(get_context().mode == ExecutionMode::eager);
        CHECK(test::has_values(tape.gradient({.upstream = ones({2})}, compiled_square(x), x), {2, 4}));
    }
    CHECK_NOTHROW(synchronize());
    CHECK(memory_usage(Device::cuda).used == 0);
}

}  // namespace
}  // namespace xg::detail
