// Compiles the generated kernels with NVRTC. That needs no GPU, so it runs wherever the CUDA Toolkit is installed.
#include "autodiff/cuda/gpu.hpp"

#include <xgrad/autodiff/cuda/eager.hpp>
#include <xgrad/autodiff/cuda/lowering.hpp>
#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/primitives/source.hpp>

#include <set>

namespace xg::test {
namespace {

using detail::Graph;
using detail::cuda::Job;
using detail::cuda::Launch;
using detail::cuda::SizeMode;
using detail::cuda::Step;

/// `x` on the GPU. Without a GPU, the result has a layout but no elements, which is enough for tracing.
Tensor make_traceable(Arg x) {
    if (is_available(cuda)) return x.to(cuda);
    detail::Ref<detail::Node> node = detail::make_node(x.shape(), x.dtype(), cuda);
    node->storage = detail::make_host_storage(1);
    if (x.dtype() == i64 && x.numel() > 0) node->index_bound = amax(x).item<Index>() + 1;
    return {std::move(node), detail::make_tensor_id()};
}

Tensors make_traceable(Tensors tensors) {
    for (Tensor& tensor : tensors) tensor = make_traceable(tensor);
    return tensors;
}

/// The graph that `function` records, with its results marked live. It is not run.
Graph trace_graph(const std::function<Tensors()>& function) {
    std::optional<Graph> graph;
    compile([&] {
        detail::Trace& trace = *detail::get_context().trace;
        const auto discard = [](detail::Trace* pending) { pending->rollback(); };
        const std::unique_ptr<detail::Trace, decltype(discard)> discard_on_exit(&trace);
        const Tensors results = function();
        trace.make_all_nodes();
        graph.emplace(trace);
        for (const Tensor& result : results) {
            if (detail::is_pending(result.node())) graph->values[result.node().slot].is_live = true;
        }
    })();
    return *graph;
}

/// The value and the gradients of a row, or nothing if the op has to upload or read a value and there is no GPU.
/// Except for factories, the default device is the CPU, so an op that creates a constant there fails this test.
std::optional<Graph> trace_row(const OpRow& row, DType dtype) {
    const Tensors inputs = make_traceable(row.sample({3, 11, 5}, dtype));
    try {
        return trace_graph([&] {
            const DeviceScope scope(is_factory_row(row) ? cuda : cpu);
            return compute_result_and_square_gradients(row, inputs);
        });
    } catch (const Error& error) {
        CHECK_MESSAGE(error.function_name() == "cuda", row.name, ": ", std::string(error.what()));
        return std::nullopt;
    }
}

/// One step of every optimizer update, with in-place results.
Graph trace_optimizer_updates(DType dtype) {
    const auto make_state = [&] { return Variable(make_traceable(ones({300}, dtype) + rand({300}))); };
    const Variable weight = make_state();
    const std::array state{make_state(), make_state(), make_state()};
    const Tensor gradient = make_state();
    return trace_graph([&] {
        const AdamStep adam({0.1, 0.9, 0.99, 1e-8}, dtype);
        adam(weight, state[0], state[1], gradient);
        adam(weight, state[0], state[1], state[2], gradient);
        for (const double momentum : {0.0, 0.9}) {
            SgdStep({.lr = 0.1, .momentum = momentum}, dtype)(weight, state[0], gradient);
            for (const Variable& mean : {Variable(), state[1]})
                RmsStep({0.1, 0.9, 0.1, 1e-8, 0, momentum}, dtype)(weight, state[0], mean, state[2], gradient);
        }
        return Tensors{weight, state[0], state[1], state[2]};
    });
}

/// The primitives that the op table does not reach without a GPU.
Graph trace_remaining_primitives(DType dtype) {
    const Tensor x = make_traceable(rand({1, 1, 4, 4}).to(dtype));
    return trace_graph([&] {
        const DeviceScope on_gpu(cuda);
        const Generator generator(1);
        return Tensors{rand({9}, generator, dtype),
                       randn({9}, generator, dtype),
                       random_mask({9}, 0.5, generator),
                       randint(0, 5, {9}, generator),
                       arange(9),
                       primitives::Cholesky::apply(x),
                       grad([](Arg images) { return sum(avg_pool2d(images, 2)); })(x)};
    });
}

std::vector<Graph> trace_all_primitives(DType dtype) {
    std::vector<Graph> graphs{trace_optimizer_updates(dtype), trace_remaining_primitives(dtype)};
    for (const OpRow& row : op_table()) {
        std::optional graph = trace_row(row, dtype);
        if (!graph || graph->operations.empty()) continue;
        REQUIRE_MESSAGE(graph->device == cuda, row.name);
        graphs.push_back(std::move(*graph));
    }
    return graphs;
}

Step make_step(const Graph& graph, const Graph::Operation& operation) {
    return detail::cuda::make_eager_step(detail::UnboundCall(graph, operation));
}

/// Compiles each kernel, for the architectures 80 and 90 in turn.
void check_kernels_compile(const std::vector<Launch>& launches) {
    static int architecture = 80;
    for (const Launch& launch : launches) {
        const std::string& source = launch.kernel().source();
        CHECK_NOTHROW_MESSAGE(detail::cuda::compile_to_cubin(source, architecture), source);
        architecture = architecture == 80 ? 90 : 80;
    }
}

TEST_CASE("every primitive's eager kernel compiles" * doctest::test_suite("nvrtc")) {
    std::set<detail::Op> compiled_ops;
    for (const Graph& graph : trace_all_primitives(f32)) {
        for (const Graph::Operation& operation : graph.operations) {
            const bool is_random = operation.op == detail::op_id<primitives::Random>;  // one kernel per distribution
            if (compiled_ops.insert(operation.op).second || is_random)
                check_kernels_compile(
                    Launch::from_jobs(make_unfused_jobs(make_step(graph, operation)), SizeMode::argument));
        }
    }
    for (int index = 0; index < primitives::List::size; ++index) {
        const auto op = static_cast<detail::Op>(index);
        const std::string name = get_primitive(op).name;
        CHECK_MESSAGE((get_primitive(op).kind == detail::PrimitiveKind::view || compiled_ops.contains(op)), name);
    }
}

TEST_CASE("every primitive's kernel compiles with constant sizes, in each dtype" * doctest::test_suite("nvrtc")) {
    std::set<std::pair<detail::Op, DType>> seen;
    std::vector<Job> jobs;
    for (const DType dtype : {f32, f64}) {
        for (const Graph& graph : trace_all_primitives(dtype)) {
            for (const Graph::Operation& operation : graph.operations) {
                const Step step = make_step(graph, operation);
                if (seen.emplace(step.op, step.get_output_layout().dtype).second)
                    jobs.append_range(make_unfused_jobs(step));
            }
        }
    }
    CHECK(std::ssize(jobs) > primitives::List::size);
    check_kernels_compile(Launch::from_jobs(jobs, SizeMode::literal));
}

TEST_CASE("an op without a CUDA kernel throws an error that names the op and the device" *
          doctest::test_suite("nvrtc")) {
    const auto permute_on_gpu = [] {
        primitives::Random::apply(detail::Distribution::permutation, tensor({1, 0}), tensor(0),
                                  detail::make_node(Shape{4}, i64, cuda));
    };
    CHECK(throws_error(permute_on_gpu, "random", {"not implemented", "cuda"}));
}

TEST_CASE("fused kernels compile" * doctest::test_suite("nvrtc")) {
    const auto make_input = [](const Shape& shape) { return make_traceable(rand(shape)); };
    const Tensor x = make_input({256, 784});
    const Tensors weights{make_input({784, 1600}), make_input({1600}), make_input({1600, 10})};
    const Tensor labels = make_traceable(randint(10, {256}));
    const Tensor images = make_input({4, 2, 8, 8});
    const Tensor filters = make_input({6, 2, 3, 3});
    const Tensor wide = make_input({64, 9000});
    const auto trace_gradients = [](const Tensors& sources, const auto& compute_loss) {
        return trace_graph([&] {
            Tape tape;
            return tape.gradient(compute_loss(), sources);
        });
    };
    // Matmuls in cuBLAS and with epilogues, dropout, row reductions and a gather.
    const auto compute_dense_loss = [&] {
        const DeviceScope on_gpu(cuda);
        const Tensor hidden = tanh(matmul(x, weights[0]) + weights[1]);
        const Tensor mask = random_mask(hidden.shape(), 0.9, Generator(1));
        return nn::cross_entropy(matmul(masked_scale(hidden, mask, 1.1), weights[2]), labels);
    };
    // Window kernels with epilogues, and reductions over a leading axis.
    const auto compute_conv_loss = [&] {
        const Tensor features = relu(conv2d(images, filters));
        return sum(max_pool2d(features - mean(features, 0, true), 2));
    };
    // Reductions in several passes.
    const auto compute_softmax_loss = [&] { return sum(square(softmax(wide, 1))); };
    const std::array graphs{trace_gradients(weights, compute_dense_loss),
                            trace_gradients({images, filters}, compute_conv_loss),
                            trace_gradients({wide}, compute_softmax_loss), trace_optimizer_updates(f32)};
    for (const Graph& graph : graphs) {
        detail::Plan plan;
        for (const detail::cuda::Stage& stage : detail::cuda::lower_to_stages(graph, {}, plan))
            check_kernels_compile(stage.launches);
        CHECK(plan.job_descriptions.size() <= graph.operations.size());
    }
}

}  // namespace
}  // namespace xg::test
