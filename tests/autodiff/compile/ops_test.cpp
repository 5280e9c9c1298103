// Runs every row of the op table, with its gradients, under compile and freeze.
#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <set>

namespace xg::test {
namespace {

constexpr Sizes odd_sizes{3, 5, 19};

void check_compiled(const OpRow& row, const Sizes& sizes, DType dtype, MemoryLayout memory_layout) {
    INFO(text(row.name, " in ", dtype, ", ", memory_layout, ", with a = ", sizes.a));
    // The copies make the op's operands pending values, which it can fuse with.
    const auto function = [&](Tensors inputs) {
        for (Tensor& input : inputs)
            input = with_memory_layout(is_floating(input.dtype()) ? input * 1 : input, memory_layout);
        return row.value_and_gradients(inputs);
    };
    const auto compiled = compile(function);
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
        const Tensors inputs = row.sample(sizes, dtype, seed);
        CHECK(is_bitwise_equal(compiled(inputs), function(inputs)));
    }
    CHECK(2 * compiled.stats().hits >= compiled.stats().misses);
}

TEST_CASE("every op is bitwise identical under compile") {
    for (const OpRow& row : op_table()) {
        for (const DType dtype : float_dtypes) {
            for (const MemoryLayout memory_layout : memory_layouts)
                check_compiled(row, odd_sizes, dtype, memory_layout);
        }
        check_compiled(row, large_sizes, f32, MemoryLayout::dense);
    }
}

/// A fragment of the error that `freeze` must throw for `row`. Empty if `freeze` must succeed.
std::string get_expected_freeze_error(const OpRow& row) {
    const std::set<std::string> value_reading_ops{"cholesky", "one_hot", "solve"};
    if (value_reading_ops.contains(row.get_function_name()) || row.get_function_name() == "bernoulli")
        return "reads a value";
    if (row.get_function_name().starts_with("rand")) return "random";
    return row.get_function_name() == "update" ? "assigns" : "";
}

/// A copy of `x` that ends at an unreadable page. A runner's inputs lack the padding of the pool's blocks.
Tensor copy_before_guard_page(const Tensor& x) {
    const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const auto byte_count = static_cast<std::size_t>(x.numel() * get_dtype_size(x.dtype()));
    const std::size_t readable_size = (byte_count / page_size + 1) * page_size;
    void* const mapping = mmap(nullptr, readable_size + page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(mapping, readable_size, PROT_READ | PROT_WRITE) == 0);
    void* const elements = static_cast<std::byte*>(mapping) + readable_size - byte_count;
    std::memcpy(elements, detail::make_host_readable("copy", x, x.dtype()).node().data, byte_count);
    return detail::adopt_buffer(x.shape(), x.dtype(), elements,
                                {mapping, [=](void* pages) { munmap(pages, readable_size + page_size); }});
}

TEST_CASE("every op that freeze accepts is bitwise identical and reads only within its inputs") {
    for (const OpRow& row : op_table()) {
        for (const DType dtype : float_dtypes) {
            INFO(text(row.name, " in ", dtype));
            const auto function = [&](const Tensors& inputs) { return row.value_and_gradients(inputs); };
            const auto make_frozen = [&] { return Frozen(function, row.sample(odd_sizes, dtype, 0)); };
            if (const std::string reason = get_expected_freeze_error(row); !reason.empty()) {
                CHECK(throws_error(make_frozen, "freeze", {reason}));
                continue;
            }
            Tensors inputs = row.sample(odd_sizes, dtype, 1);
            for (Tensor& input : inputs) input = copy_before_guard_page(input);
            CHECK(is_bitwise_equal(make_frozen().call(inputs), function(inputs)));
        }
    }
}

}  // namespace
}  // namespace xg::test
