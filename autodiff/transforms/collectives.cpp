#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>

namespace xg {
namespace detail {
namespace {

/// Every rank's loss reads the sum, so the gradient of each term is the all-reduce of the upstream gradients.
class AllReduceRule final : public CustomRule {
public:
    explicit AllReduceRule(BatchShard shard) : CustomRule("all_reduce"), shard_(std::move(shard)) {}

    static Tensor apply(const BatchShard& shard, const Tensor& term) {
        Tensor total = shard.sum(term);
        if (is_recording()) record_custom(std::make_shared<AllReduceRule>(shard), std::array{term.id()}, total);
        return total;
    }

    std::vector<Tensor> compute_gradients(const Tensor& upstream,
                                          const std::vector<bool>& /*needs_gradient*/) const override {
        return {apply(shard_, upstream)};
    }

private:
    BatchShard shard_;
};

}  // namespace
}  // namespace detail

Tensor batch_mean(const Tensor& mean) {
    if (!is_floating(mean.dtype())) detail::fail("batch_mean", "mean must be f32 or f64, not ", mean.dtype());
    const detail::BatchShard* const shard = detail::get_batch_shard();
    return shard == nullptr ? mean : detail::AllReduceRule::apply(*shard, mean * shard->weight());
}

Tensor whole_batch(const Tensor& rows) {
    if (rows.dim() == 0) detail::fail("whole_batch", "a tensor of rank 0 has no rows");
    const detail::BatchShard* const shard = detail::get_batch_shard();
    if (shard == nullptr) return rows;
    if (rows.size(0) != shard->get_local_row_count())
        detail::fail("whole_batch", "this rank has ", shard->get_local_row_count(), " rows, but the shape is ",
                     rows.shape());
    const DeviceScope device_scope(rows.device());
    const auto make_padding = [&](Index row_count) { return zeros(rows.shape().with(0, row_count), rows.dtype()); };
    const Index following_count = shard->total - shard->first - shard->count;
    return detail::AllReduceRule::apply(
        *shard, cat({make_padding(shard->first), narrow(rows, 0, 0, shard->count), make_padding(following_count)}));
}

}  // namespace xg
