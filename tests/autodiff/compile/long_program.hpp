// Seeded random programs with long loops and accumulations. bench/long_programs.cpp times them too.
#pragma once

#include <xgrad/autodiff.hpp>

#include <random>

namespace xg::test {

/// A loop that updates a state matrix, and accumulates terms that are computed from it. The seed chooses the
/// statements, whether every iteration has the same ones, and whether the program returns a gradient.
class LongProgram {
public:
    LongProgram(std::uint64_t seed, Index row_count, Index column_count, Index step_count)
        : seed_(seed),
          step_count_(step_count),
          input_(sin(reshape(arange(row_count * column_count), {row_count, column_count}) * 0.37)),
          weight_(cos(reshape(arange(column_count * column_count), {column_count, column_count})) / column_count),
          row_indices_(flip(arange(row_count), 0) * 1),
          host_values_(to_vector<float>(input_)) {}

    std::vector<Tensor> operator()() const {
        std::mt19937_64 engine(seed_);
        const bool is_regular = engine() % 4 != 0;
        std::optional<Tape> tape;
        if (engine() % 3 == 0) tape.emplace();
        std::vector<std::uint64_t> statements(1 + engine() % 4);
        Accumulators values{input_ + sum(weight_), zeros_like(input_), zeros({}), {mean(input_, 0)}};
        for (Index step = 0; step < step_count_; ++step) {
            for (std::uint64_t& statement : statements) {
                if (step == 0 || !is_regular) statement = engine() % statement_count;
                run_statement(statement, step, values);
            }
        }
        const Tensor loss = mean(values.state + values.total) + values.scalar + mean(stack(values.rows));
        return {loss, tape ? tape->gradient(loss, weight_) : values.total};
    }

private:
    static constexpr std::uint64_t statement_count = 11;

    struct Accumulators {
        Tensor state;
        Tensor total;
        Tensor scalar;
        std::vector<Tensor> rows;
    };

    void run_statement(std::uint64_t statement, Index step, Accumulators& values) const {
        auto& [state, total, scalar, rows] = values;
        const Index row_count = input_.size(0);
        switch (statement) {
            case 0:
                state = tanh(state * 0.9 + input_);
                break;
            case 1:
                state = sin(matmul(state, weight_) + input_);
                break;
            case 2:
                total += matmul(input_ + step, weight_);
                break;
            case 3:
                total += cumsum(state * step, 1);
                break;
            case 4:
                total += index_select(state, 0, row_indices_) * 0.5;
                break;
            case 5:  // the sizes grow with each step
                scalar += mean(cumsum(narrow(state, 0, 0, 1 + step * row_count / step_count_), 0));
                break;
            case 6:
                total += state * reshape(tensor(host_values_), input_.shape());
                break;
            case 7:
                total = maximum(total, softmax(state + step, 1));
                break;
            case 8:
                rows.push_back(mean(square(state - step), 0));
                break;
            case 9:  // common subexpressions
                scalar += mean(cumsum(input_ * narrow(weight_, 0, 0, 1), step % 2));
                break;
            default:
                state = cat({narrow(state, 0, 1, row_count - 1) * 0.5, sigmoid(narrow(state, 0, 0, 1))});
        }
    }

    std::uint64_t seed_;
    Index step_count_;
    Tensor input_;
    Tensor weight_;
    Tensor row_indices_;
    std::vector<float> host_values_;
};

}  // namespace xg::test
