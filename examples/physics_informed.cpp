// Trains a physics-informed neural network on the equation of a damped harmonic oscillator, without training data:
//     u'' + 2 d u' + w^2 u = 0,   u(0) = 1,   u'(0) = 0,   where d is `damping` and w is `frequency`
// Usage: physics_informed [--quick]
#include "minimize.hpp"

#include <xgrad/io.hpp>
#include <xgrad/xgrad.hpp>

#include <cmath>
#include <print>

namespace {

constexpr double damping = 1.5;
constexpr double frequency = 12;

xg::Tensor compute_exact_solution(const xg::Tensor& t) {
    const double w = std::sqrt(frequency * frequency - damping * damping);
    return xg::exp(-damping * t) * (xg::cos(w * t) + damping / w * xg::sin(w * t));
}

/// Returns the derivative of `f`, which must process each row independently: the gradient of the sum of its outputs is
/// then the derivative at each row.
template <class Function>
auto differentiate(Function f) {
    return xg::grad([f](const xg::Tensor& t) { return xg::sum(f(t)); });
}

xg::Tensor make_time_grid(xg::Index count) { return xg::unsqueeze(xg::linspace(0, 1, count), 1); }

}  // namespace

int main(int argc, char** argv) try {
    const bool quick = argc > 1 && std::string_view(argv[1]) == "--quick";
    xg::manual_seed(0);
    xg::nn::MLP network({1, 32, 32, 1}, {.activation = xg::sin});

    // This form satisfies both initial conditions for any network output.
    const auto u = [&](const xg::Tensor& t) { return 1 + xg::square(xg::tanh(4 * t)) * network(8 * t - 4); };
    const auto velocity = differentiate(u);
    const auto acceleration = differentiate(velocity);

    const xg::Tensor t = make_time_grid(64);
    const auto residual_loss = [&] {
        return xg::mean(xg::square((acceleration(t) + 2 * damping * velocity(t)) / (frequency * frequency) + u(t)));
    };
    minimize(network, residual_loss, quick ? 3'000 : 20'000, {.lr = 0.01});

    const xg::Tensor test_times = make_time_grid(1000);
    const double max_error = xg::amax(xg::abs(u(test_times) - compute_exact_solution(test_times))).item();
    std::println("maximum absolute error at 1000 time points: {:.1e}", max_error);

    const auto to_doubles = xg::to_vector<double>;
    xg::io::write_plot("spring.svg",
                       {.title = "A damped spring",
                        .x_label = "t",
                        .y_label = "u",
                        .series = {{"exact", to_doubles(test_times), to_doubles(compute_exact_solution(test_times))},
                                   {"network", to_doubles(make_time_grid(50)), to_doubles(u(make_time_grid(50))),
                                    xg::io::Mark::points}}});
    std::println("wrote spring.svg");
    return max_error < 0.002 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
