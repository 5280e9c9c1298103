#include <xgrad/autodiff/backward/deferred_gradients.hpp>
#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/primitives/view.hpp>

namespace xg::detail {
namespace {

using Contribution = DeferredGradients::Contribution;

Index get_slice_length(const Contribution& slice) { return slice.upstream.shape()[slice.axis]; }

/// Whether `slices`, sorted by start, cover their axis exactly once.
bool covers_axis_exactly(std::span<const Contribution> slices) {
    Index end = 0;
    for (const Contribution& slice : slices) {
        if (slice.start != std::exchange(end, end + get_slice_length(slice))) return false;
    }
    return end == slices.front().axis_size;
}

/// Removes a disjoint subset from the sorted `slices`, and returns its concatenation with zeros in between.
Tensor take_disjoint_slices(PoolVector<Contribution>& slices) {
    const Contribution first = slices.front();
    PoolVector<Tensor> parts;
    PoolVector<Contribution> overlapping;
    Index end = 0;
    const auto pad_to = [&](Index start) {
        if (start == end) return;
        const Shape padding_shape = first.upstream.shape().with(first.axis, start - end);
        parts.push_back(broadcast_to(Operand(0).to(first.upstream.dtype()), padding_shape));
    };
    for (Contribution& slice : slices) {
        if (slice.start < end) {
            overlapping.push_back(std::move(slice));
            continue;
        }
        pad_to(slice.start);
        end = slice.start + get_slice_length(slice);
        parts.push_back(std::move(slice.upstream));
    }
    pad_to(first.axis_size);
    slices = std::move(overlapping);
    if (parts.size() == 1) return parts.front();
    PoolVector<const Tensor*> operands;
    for (const Tensor& part : parts) operands.push_back(&part);
    return primitives::Cat::apply(operands, first.axis);
}

}  // namespace

bool DeferredGradients::can_add(const Contribution& contribution) const {
    if (empty()) return true;
    const Contribution& first = contributions_.front();
    if (contribution.kind != first.kind || contribution.allow_bf16 != first.allow_bf16) return false;
    if (contribution.kind != Kind::slice) {
        constexpr Index max_element_count = Index{1} << 24;  // a larger K would only retain more memory
        return contribution.upstream.shape() == first.upstream.shape() &&
               std::ssize(contributions_) * contribution.upstream.numel() < max_element_count;
    }
    // Without this limit, overlapping slices could retain many times the memory of their sum.
    return contribution.axis == first.axis &&
           total_slice_length_ + get_slice_length(contribution) <= contribution.axis_size;
}

void DeferredGradients::add(Contribution contribution) {
    if (contribution.kind == Kind::slice) total_slice_length_ += get_slice_length(contribution);
    contributions_.push_back(std::move(contribution));
}

Tensor DeferredGradients::take_sum() {
    const bool has_slices = contributions_.front().kind == Kind::slice;
    const ScopedValue name_scope(get_context().backward_op_name,
                                 has_slices ? primitives::Slice::name : primitives::Matmul::name);
    Tensor total = has_slices ? sum_slices() : sum_matmuls();
    contributions_.clear();
    total_slice_length_ = 0;
    return total;
}

Tensor DeferredGradients::sum_slices() const {
    Tensor total;
    const auto add_to_total = [&](const Tensor& term) { total = total.defined() ? total + term : term; };
    PoolVector<Contribution> sorted = contributions_;
    std::ranges::sort(sorted, {}, &Contribution::start);
    // A few slices are zero-padded separately, so that the plan doesn't depend on their offsets.
    constexpr std::size_t max_separate_count = 4;
    if (contributions_.size() <= max_separate_count && !covers_axis_exactly(sorted)) {
        for (const Contribution& slice : contributions_)
            add_to_total(
                primitives::SliceBackward::apply(slice.upstream, {slice.axis, slice.start, 1}, slice.axis_size));
    } else {
        while (!sorted.empty()) add_to_total(take_disjoint_slices(sorted));
    }
    return total;
}

Tensor DeferredGradients::sum_matmuls() const {
    // n tensors of (rows, width) become (rows * n, width), ordered by row and then by time step. Each thread then
    // keeps its own rows, and the `cat` is the one that the gradient of a sequence's slices needs too.
    const auto interleave_rows = [&](Tensor Contribution::* member) {
        PoolVector<const Tensor*> parts;
        for (std::size_t i = contributions_.size(); i-- > 0;) parts.push_back(&(contributions_[i].*member));
        const Shape& part_shape = parts.front()->shape();
        return reshape(primitives::Cat::apply(parts, 1), {part_shape[0] * std::ssize(parts), part_shape[1]});
    };
    const Contribution& first = contributions_.front();
    const Tensor upstream = interleave_rows(&Contribution::upstream);
    if (first.kind == Kind::bias) return sum(upstream, 0);
    const Tensor input = interleave_rows(&Contribution::input);
    const MatmulParams params{.transpose_a = true, .allow_bf16 = first.allow_bf16};
    return first.kind == Kind::transposed_weight ? primitives::Matmul::apply(upstream, input, params)
                                                 : primitives::Matmul::apply(input, upstream, params);
}

}  // namespace xg::detail
