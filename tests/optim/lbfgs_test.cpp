#include "optim/problem.hpp"
#include "support/reference.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/optim/lbfgs.hpp>

namespace xg::test {
namespace {

using optim::LBFGS;

constexpr auto wolfe = optim::LineSearch::strong_wolfe;

/// Repeats `make_lbfgs_case` of tests/reference/optimizers.py.
struct LbfgsProblem : TwoWeights {
    explicit LbfgsProblem(const optim::LBFGSOptions& options) : lbfgs({u, v}, options) {}

    void step() {
        lbfgs.step([&] {
            ++evaluation_count;
            return sum(square(u - 1) + 30 * square(v - square(u))) + square(sum(u) - sum(v));
        });
    }

    LBFGS lbfgs;
    int evaluation_count = 0;
};

TEST_CASE("LBFGS follows PyTorch's trajectory, eagerly and compiled") {
    const auto check = [](const std::string& name, int step_count, const optim::LBFGSOptions& options) {
        INFO(name);
        LbfgsProblem eager(options);
        LbfgsProblem compiled(options);
        const auto compiled_step = compile([&] { compiled.step(); });
        Tensors trajectory;
        Numbers evaluations;
        for (int step = 0; step < step_count; ++step) {
            eager.step();
            compiled_step();
            if ((step + 1) % (step_count / 10) != 0) continue;
            trajectory.push_back(eager.get_flat_weights());
            evaluations.push_back(eager.evaluation_count);
        }
        CHECK(close(stack(trajectory), reference("lbfgs/" + name).at("path"), 1e-8));
        CHECK(has_values(reference("lbfgs/" + name).at("evaluations"), evaluations, 0));
        CHECK(is_bitwise_equal(compiled.get_flat_weights(), eager.get_flat_weights()));
    };
    // At higher learning rates a 1-ulp change in the initial point changes the trajectory, in PyTorch too.
    check("fixed", 100, {.lr = 0.01, .max_iter = 2, .max_eval = 3, .history_size = 5});
    check("wolfe", 100, {.max_iter = 1, .max_eval = 25, .line_search_fn = wolfe});
    check("wolfe.defaults", 10, {.line_search_fn = wolfe});
    check("wolfe.short", 10, {.lr = 0.001, .max_iter = 2, .max_eval = 6, .history_size = 3, .line_search_fn = wolfe});
    check("wolfe.long", 10, {.lr = 30, .max_iter = 2, .max_eval = 12, .history_size = 3, .line_search_fn = wolfe});
}

TEST_CASE("LBFGS minimizes the Rosenbrock function, and leaves an unused weight unchanged") {
    const Variable x(tensor(-1.2));
    const Variable y(tensor(1.0));
    const Variable unused(tensor({{7.0F}}));
    LBFGS lbfgs({x, unused, y}, {.max_iter = 100, .tolerance_change = 0, .line_search_fn = wolfe});
    CHECK(has_values(lbfgs.step([&] { return square(1 - x) + 100 * square(y - square(x)); }), {24.2}));
    CHECK(has_values(stack({x, y}), {1, 1}));
    CHECK(is_bitwise_equal(unused, tensor({{7.0F}})));
}

TEST_CASE("the line search backtracks from a NaN loss") {
    const Variable x(tensor(3.0));
    LBFGS lbfgs({x}, {.lr = 50, .max_eval = 200, .line_search_fn = wolfe});
    lbfgs.step([&] { return x - log(x); });
    CHECK(has_values(x, {1}, 1e-3));
}

TEST_CASE("LBFGS resumes from its state with bitwise identical results") {
    const optim::LBFGSOptions options{.max_iter = 3, .history_size = 4, .line_search_fn = wolfe};
    LbfgsProblem uninterrupted(options);
    LbfgsProblem resumed(options);
    for (int step = 0; step < 3; ++step) uninterrupted.step();
    const State initial_state = resumed.lbfgs.state();
    const State saved = uninterrupted.lbfgs.state();
    CHECK(throws_error([&] { resumed.lbfgs.load_state(with_entry(saved, "last_step", {})); }, "load_state",
                       {"last_step"}));
    CHECK(
        throws_error([&] { resumed.lbfgs.load_state(with_entry(saved, "more", tensor(1))); }, "load_state", {"more"}));
    CHECK(is_same_state(resumed.lbfgs.state(), initial_state));

    resumed.lbfgs.load_state(saved);
    resumed.u.assign(uninterrupted.u);
    resumed.v.assign(uninterrupted.v);
    uninterrupted.step();
    resumed.step();
    CHECK(is_bitwise_equal(resumed.get_flat_weights(), uninterrupted.get_flat_weights()));
}

TEST_CASE("LBFGS restores the weights if the closure throws") {
    const Variable x(tensor(3.0));
    LBFGS lbfgs({x}, {.line_search_fn = wolfe});
    const auto closure = [&] { return x.value().item() == 3 ? square(x) : throw std::range_error("too far"); };
    CHECK_THROWS_AS(lbfgs.step(closure), std::range_error);
    CHECK(has_values(x, {3}, 0));
}

TEST_CASE("LBFGS rejects unsupported options and calls") {
    const TwoWeights weights;
    LBFGS lbfgs({weights.u});
    CHECK(throws_error([&] { return LBFGS({weights.u}, {.history_size = 0}); }, "LBFGS", {"history_size"}));
    CHECK(throws_error([&] { lbfgs.step(weights.compute_gradients(0)); }, "LBFGS", {"closure that returns the loss"}));
    CHECK(throws_error([&] { lbfgs.step([&] { return sum(log(weights.u)); }); }, "LBFGS", {"nan"}));
    CHECK(throws_error([&] { lbfgs.set_param_group(0, {.weight_decay = 0.1}); }, "LBFGS", {"penalty"}));
    lbfgs.add_param_group({weights.v});
    CHECK(throws_error([&] { lbfgs.step([&] { return sum(weights.u); }); }, "LBFGS", {"one parameter group"}));
}

}  // namespace
}  // namespace xg::test
