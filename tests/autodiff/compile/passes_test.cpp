// Checks the effect of each compiler pass on the printed plan.
#include "autodiff/compile/trainer.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>

namespace xg::test {
namespace {

class PrintedPlan {
public:
    PrintedPlan(const std::function<Tensor(Arg)>& function, const Shape& shape, const CompileOptions& options = {}) {
        const auto compiled = compile(function, options);
        for (int call = 0; call < 4; ++call) compiled(Sampler().uniform(shape, f32));
        std::istringstream lines(printed_ = text(compiled));
        std::getline(lines, summary_);
        for (std::string line; std::getline(lines, line);) jobs_.push_back(line.substr(line.find(':') + 1) + ' ');
    }

    /// The number of jobs that contain all of `ops`.
    Index count_jobs_with(const std::vector<std::string>& ops) const {
        return std::ranges::count_if(jobs_, [&](const std::string& job) {
            return std::ranges::all_of(ops, [&](const std::string& op) { return job.contains(text(' ', op, ' ')); });
        });
    }
    Index job_count() const { return std::ssize(jobs_); }
    Index get_temporary_bytes() const { return std::stol(summary_.substr(summary_.rfind(',') + 1)); }

    friend std::ostream& operator<<(std::ostream& out, const PrintedPlan& plan) { return out << plan.printed_; }

private:
    std::string printed_;
    std::string summary_;
    std::vector<std::string> jobs_;
};

TEST_CASE("a trace is planned on its second occurrence") {
    const auto f = compile([](Arg x) { return exp(x); });
    const auto call_and_format_stats = [&](const Shape& shape) {
        f(Sampler().uniform(shape));
        const auto [hits, misses, plans] = f.stats();
        return text(hits, " hits, ", misses, " misses, ", plans, " plans");
    };
    CHECK(call_and_format_stats({3}) == "0 hits, 1 misses, 0 plans");
    CHECK(f.plan() == "no plan yet\n");
    CHECK(call_and_format_stats({3}) == "0 hits, 2 misses, 1 plans");
    CHECK(call_and_format_stats({4}) == "0 hits, 3 misses, 1 plans");
    CHECK(call_and_format_stats({3}) == "1 hits, 3 misses, 1 plans");
    CHECK(f.plan().ends_with("f64 (3): exp\n"));
}

TEST_CASE("a trace of large ops is planned on its first occurrence") {
    const auto f = compile([](Arg x) { return tanh(x * 2); });
    f(Sampler().uniform({1 << 16}));
    CHECK(f.stats().plans == 1);
}

TEST_CASE("slices at different offsets share a plan") {
    const auto f = compile([](Arg x, Index start) { return narrow(x, 0, start, 2) + narrow(x * 10, 0, start, 2); });
    for (Index start = 0; start < 4; ++start) {
        const auto first = static_cast<double>(start);
        CHECK(has_values(f(tensor({0, 1, 2, 3, 4}), start), {11 * first, 11 * (first + 1)}));
    }
    CHECK(f.stats().hits == 2);
}

TEST_CASE("remove_dead eliminates unused ops") {
    const auto f = [](Arg x) {
        exp(sin(x));
        return cos(x);
    };
    CHECK(PrintedPlan(f, {50}).count_jobs_with({"sin"}) == 0);
    CHECK(PrintedPlan(f, {50}).count_jobs_with({"cos"}) == 1);
    CHECK(PrintedPlan(f, {50}, {.remove_dead = false}).count_jobs_with({"sin"}) == 1);
}

TEST_CASE("merge_duplicates eliminates common subexpressions") {
    const auto f = [](Arg x) { return matmul(sin(x), x) + matmul(sin(x), x); };
    CHECK(PrintedPlan(f, {9, 9}).count_jobs_with({"matmul"}) == 1);
    CHECK(PrintedPlan(f, {9, 9}, {.merge_duplicates = false}).count_jobs_with({"matmul"}) == 2);
}

TEST_CASE("fuse_chains fuses broadcasts and reductions into one job for any row width") {
    for (const Index width : {3, 16, 100}) {
        const Tensor row = Sampler().uniform({width}, f32);
        const auto f = [&](Arg x) { return softmax(tanh(x * row + 1), 1); };
        const PrintedPlan fused(f, {200, width});
        INFO(fused);
        CHECK(fused.job_count() == 1);
        CHECK(fused.get_temporary_bytes() == 0);
        CHECK(PrintedPlan(f, {200, width}, {.fuse_chains = false}).job_count() >= 7);
    }
}

TEST_CASE("fuse_products fuses the bias, activation, activation gradient and update into matmul epilogues") {
    Trainer trainer;
    const PrintedPlan fused(std::ref(trainer), {32, Trainer::feature_count});
    INFO(fused);
    CHECK(fused.count_jobs_with({"matmul"}) == 5);
    CHECK(fused.count_jobs_with({"matmul", "relu", "masked_scale"}) == 1);
    CHECK(fused.count_jobs_with({"matmul", "relu_backward"}) == 1);
    CHECK(fused.count_jobs_with({"matmul", "momentum_update"}) == 2);

    const PrintedPlan unfused(std::ref(trainer), {32, Trainer::feature_count}, {.fuse_products = false});
    CHECK(unfused.count_jobs_with({"matmul", "relu"}) + unfused.count_jobs_with({"matmul", "momentum_update"}) == 0);
}

TEST_CASE("reuse_buffers reuses the memory of temporaries") {
    const auto power = [](Arg x) {
        Tensor y = x;
        for (int factor = 0; factor < 9; ++factor) y = matmul(y, x);
        return y;
    };
    constexpr Index bytes = 32 * 32 * 4;
    CHECK(PrintedPlan(power, {32, 32}).get_temporary_bytes() == 2 * bytes);
    CHECK(PrintedPlan(power, {32, 32}, {.reuse_buffers = false}).get_temporary_bytes() == 8 * bytes);
}

TEST_CASE("compiled training is bitwise identical to eager training") {
    const auto train = [](bool use_compile) {
        manual_seed(0);
        Trainer trainer;
        const auto step = compile(std::ref(trainer));
        const Tensor rows = rand({100, Trainer::feature_count});
        Tensors results;
        for (int epoch = 0; epoch < 5; ++epoch) {
            for (const Tensor& batch : split(rows, 32)) results.push_back(use_compile ? step(batch) : trainer(batch));
        }
        CHECK(results[16].item() < results[0].item());
        CHECK((step.stats().hits >= 15) == use_compile);
        for (const auto& [name, weight] : trainer.model.state()) results.push_back(weight);
        return results;
    };
    CHECK(is_bitwise_equal(train(true), train(false)));
}

}  // namespace
}  // namespace xg::test
