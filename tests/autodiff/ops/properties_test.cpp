// Properties that every row of the op table must satisfy.
#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/ops/convolution.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/observer.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>

#include <set>

namespace xg::test {
namespace {

using detail::Op;

template <class Transform>
Tensors transform_tensors(Tensors tensors, Transform transform) {
    for (Tensor& tensor : tensors) tensor = transform(tensor);
    return tensors;
}

void check_close(const Tensors& actual, const Tensors& expected) {
    REQUIRE(actual.size() == expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) CHECK_MESSAGE(close(actual[i], expected[i]), "result ", i);
}

TEST_CASE("every op passes gradcheck to third order") {
    for (const OpRow& row : op_table()) {
        const Tensors inputs = row.sample(small_sizes, f64);
        if (row.value_and_gradients(inputs).size() == 1) continue;
        INFO(row.name);
        detail::GradcheckProblem problem{.function = row.function};
        for (const Tensor& input : inputs) problem.add(input);
        const GradcheckReport report = detail::gradcheck({.order = 3}, problem);
        CHECK(report);
        CHECK(report.kinks.empty());
    }
}

TEST_CASE("every op gives the same results on strided and contiguous inputs") {
    for (const OpRow& row : op_table()) {
        for (const DType dtype : float_dtypes) {
            const Tensors inputs = row.sample({3, 5, 19}, dtype);
            const Tensors expected = row.value_and_gradients(inputs);
            for (const MemoryLayout storage : memory_layouts) {
                INFO(text(row.name, " in ", dtype, ", ", storage));
                check_close(row.value_and_gradients(
                                transform_tensors(inputs, [&](Arg x) { return with_memory_layout(x, storage); })),
                            expected);
            }
        }
    }
}

TEST_CASE("every op gives the same results on transposed inputs large enough to keep their memory order") {
    for (const OpRow& row : op_table()) {
        INFO(row.name);
        const Tensors inputs = row.sample({7, 31, 37}, f64);
        const Tensors transposed =
            transform_tensors(inputs, [](Arg x) { return with_memory_layout(x, MemoryLayout::transposed); });
        check_close(row.value_and_gradients(transposed), row.value_and_gradients(inputs));
    }
}

TEST_CASE("every op gives the same results on broadcast views and their contiguous copies") {
    const auto broadcast_first_slice = [](Arg x) {
        return x.dim() == 0 ? x : broadcast_to(narrow(x, 0, 0, 1), x.shape());
    };
    for (const OpRow& row : op_table()) {
        for (const DType dtype : float_dtypes) {
            INFO(text(row.name, " in ", dtype));
            const Tensors views = transform_tensors(row.sample({3, 5, 19}, dtype), broadcast_first_slice);
            check_close(row.value_and_gradients(views), row.value_and_gradients(transform_tensors(views, contiguous)));
        }
    }
}

TEST_CASE("every op leaves its inputs unchanged and returns a new tensor id") {
    for (const OpRow& row : op_table()) {
        INFO(row.name);
        const Tensors inputs = row.sample(small_sizes, f32);
        const Tensor result = row.value_and_gradients(inputs).front();
        CHECK(is_bitwise_equal(inputs, row.sample(small_sizes, f32)));
        for (const Tensor& input : inputs) CHECK(result.id() != input.id());
    }
}

TEST_CASE("every op is bitwise identical on 1, 2 and 3 threads") {
    for (const OpRow& row : op_table()) {
        for (const DType dtype : float_dtypes) {
            const Tensors inputs = row.sample(large_sizes, dtype);
            const auto run = [&] { return row.value_and_gradients(inputs); };
            const Tensors serial_results = run_with_threads(1, run);
            for (const int thread_count : {2, 3}) {
                INFO(text(row.name, " in ", dtype, " on ", thread_count, " threads"));
                CHECK(is_bitwise_equal(run_with_threads(thread_count, run), serial_results));
            }
        }
    }
}

// Without a GPU, creating a constant on the default device throws.
TEST_CASE("every op keeps CPU inputs on the CPU inside DeviceScope(cuda)") {
    for (const OpRow& row : op_table()) {
        if (row.is_factory) continue;
        INFO(row.name);
        const Tensors inputs = row.sample(small_sizes, f32);
        const Tensors expected = row.value_and_gradients(inputs);
        Tensors actual;
        {
            const DeviceScope device_scope(cuda);
            CHECK_NOTHROW(actual = row.value_and_gradients(inputs));
        }
        for (const Tensor& result : actual) CHECK(result.device() == cpu);
        CHECK(is_bitwise_equal(actual, expected));
    }
}

TEST_CASE("reductions and convolutions keep empty CPU inputs on the CPU inside DeviceScope(cuda)") {
    const Tensor x = zeros({0, 2, 5});
    const Tensor weight = ones({3, 2, 3});
    const DeviceScope device_scope(cuda);
    CHECK(sum(x, 0).device() == cpu);
    Tape tape;
    const Tensor weight_gradient = tape.gradient(sum(conv1d(x, weight)), weight);
    CHECK(weight_gradient.device() == cpu);
    CHECK(is_bitwise_equal(weight_gradient, zeros_like(weight)));
}

TEST_CASE("an error for invalid shapes names the op and the shapes") {
    for (const OpRow& row : op_table()) {
        for (const std::vector<Shape>& shapes : row.invalid_shapes) {
            INFO(row.name);
            const Tensors inputs = row.sample(shapes, 1, f32, 0);
            const auto run = [&] { row.function(inputs); };
            CHECK(throws_error(run, row.get_function_name()));
            // With three inputs, the message needs to name only the two that conflict.
            const auto is_in_message = [&](const Shape& shape) {
                return bool(throws_error(run, row.get_function_name(), {text(shape)}));
            };
            CHECK(std::ranges::count_if(shapes, is_in_message) >= std::min<std::ptrdiff_t>(std::ssize(shapes), 2));
        }
    }
}

TEST_CASE("every op rejects undefined tensors") {
    for (const OpRow& row : op_table()) {
        INFO(row.name);
        CHECK_THROWS_AS(row.function(Tensors(row.inputs.size())), Error);
    }
}

/// Collects the primitives that run a kernel, and those that are only recorded on a tape.
class PrimitiveCollector final : public detail::Observer {
public:
    std::set<Op> collect_ops() {
        for (const detail::Recording::Entry& entry : recording_.entries()) ops_.insert(entry.op);
        return ops_;
    }

private:
    void on_instruction(Op op, std::span<const detail::Node* const> /*inputs*/, const detail::Node& /*result*/,
                        double /*seconds*/) override {
        ops_.insert(op);
    }

    detail::Recording recording_;
    std::set<Op> ops_;
};

TEST_CASE("every primitive is exercised by some row") {
    PrimitiveCollector collector;
    for (const OpRow& row : op_table()) row.value_and_gradients(row.sample(small_sizes, f64));
    const std::set<Op> seen = collector.collect_ops();
    for (int index = 0; index < primitives::List::size; ++index) {
        const auto op = static_cast<Op>(index);
        CHECK_MESSAGE(seen.contains(op), "no row exercises ", std::string(detail::get_primitive(op).name));
    }
}

}  // namespace
}  // namespace xg::test
