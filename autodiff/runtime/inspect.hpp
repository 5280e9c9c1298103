// Scopes that observe the ops of their thread. Inside them, compiled functions run op by op.
#pragma once

#include <xgrad/autodiff/runtime/observer.hpp>

#include <string>
#include <vector>

namespace xg {

/// Throws at the first op, forward or backward, that produces a NaN or an infinity from operands that have none.
class DetectAnomaly final : detail::Observer {
public:
    [[nodiscard]] DetectAnomaly();
    ~DetectAnomaly();

private:
    void on_instruction(detail::Op op, std::span<const detail::Node* const> inputs, const detail::Node& result,
                        double seconds) override;
};

namespace detail {
/// Applies any open `DetectAnomaly` to the result of user code, which observers don't see because it runs no kernel.
void detect_anomaly(std::string_view op_name, std::span<const Tensor> inputs, const Tensor& result);
}  // namespace detail

/// Accumulates the kernel time of each primitive.
class Profile final : detail::Observer {
public:
    /// The totals of one primitive.
    struct Row {
        std::string op;
        Index calls = 0;
        double seconds = 0;
        double backward_seconds = 0;  ///< the part of `seconds` spent in backward passes
    };

    /// The ops that have run so far, slowest first.
    std::vector<Row> rows() const;

private:
    void on_instruction(detail::Op op, std::span<const detail::Node* const> inputs, const detail::Node& result,
                        double seconds) override;

    mutable std::vector<Row> rows_by_op_;  // mutable, so that a `const Profile` works too
};

/// Prints the rows as a table.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace xg
