#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/attention.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/init.hpp>

#include <cmath>
#include <limits>

namespace xg::nn {
namespace {

using detail::fail;

constexpr std::string_view multihead_name = "MultiheadAttention";
constexpr double masked_score = -std::numeric_limits<double>::infinity();

/// Converts `mask` to values that are added to the scores. A boolean mask excludes the keys where it equals
/// `true_means_masked`.
Tensor to_additive_mask(std::string_view function_name, std::string_view name, const Tensor& mask,
                        bool true_means_masked, DType dtype) {
    if (is_floating(mask.dtype())) return mask.to(dtype);
    if (mask.dtype() != boolean) fail(function_name, name, " must be boolean or floating-point, not ", mask.dtype());
    const Tensor zero = zeros({}, dtype);
    return true_means_masked ? where(mask, masked_score, zero) : where(mask, zero, masked_score);
}

/// Adds two additive masks. `first` may be undefined.
Tensor add_masks(const Tensor& first, const Tensor& second) { return first.defined() ? first + second : second; }

/// Attention weights, factored as `numerators * row_scales`. `apply` scales the matmul's output, which is smaller than
/// the weights.
struct AttentionWeights {
    Tensor apply(const Tensor& value) const { return matmul(numerators, value) * row_scales; }

    Tensor numerators;  ///< (..., L, S)
    Tensor row_scales;  ///< (..., L, 1)
};

/// Requires validated arguments and an additive or undefined mask. `first` is the sequence index of the first query.
AttentionWeights compute_attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options,
                                           Index first = 0) {
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
    Tensor scores = matmul(query * scale, transpose(key, -1, -2));
    Tensor mask = options.attn_mask;
    if (options.is_causal) {
        const Tensor is_future = arange(key.size(-2)) > unsqueeze(arange(query.size(-2)) + first, 1);
        mask = add_masks(mask, where(is_future, masked_score, zeros({}, scores.dtype())));
    }
    if (mask.defined()) scores += mask;
    // Softmax is invariant to subtracting the row maximum, so the maximum is detached. A fully masked row is not
    // shifted, and sums to zero.
    if (scores.numel() > 0) {
        const Tensor row_max = amax(detach(scores), -1, true);
        scores -= where(row_max == masked_score, 0, row_max);
    }
    const Tensor numerators = exp(std::exchange(scores, {}));
    const Tensor row_sum = sum(numerators, -1, true);
    return {dropout(numerators, options.dropout_p), reciprocal(where(row_sum == 0, 1, row_sum))};
}

/// Narrows `mask` along `axis`, unless it is undefined or broadcasts along that axis.
Tensor narrow_mask(const Tensor& mask, Index axis, Index start, Index length) {
    return !mask.defined() || mask.dim() < -axis || mask.size(axis) == 1 ? mask : narrow(mask, axis, start, length);
}

/// Computes attention for one block of queries at a time, so that the scores stay in the CPU cache. Causal attention
/// skips the keys after each block.
Tensor attend_in_blocks(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionOptions& options) {
    // Each block contributes a full-size gradient to `key` and `value`, which must be small relative to its scores.
    const Index block_size = std::max<Index>(64, 4 * query.size(-1));
    const Index query_count = query.size(-2);
    if (query_count < 2 * block_size) return compute_attention_weights(query, key, options).apply(value);
    std::vector<Tensor> outputs;
    AttentionOptions block_options = options;
    for (Index first = 0; first < query_count; first += block_size) {
        const Index row_count = std::min(block_size, query_count - first);
        const Index key_count = options.is_causal ? std::min(first + row_count, key.size(-2)) : key.size(-2);
        const auto narrow_to_visible_keys = [&](const Tensor& x) {
            return key_count == x.size(-2) ? x : narrow(x, -2, 0, key_count);
        };
        block_options.attn_mask = narrow_mask(narrow_mask(options.attn_mask, -2, first, row_count), -1, 0, key_count);
        const AttentionWeights weights = compute_attention_weights(narrow(query, -2, first, row_count),
                                                                   narrow_to_visible_keys(key), block_options, first);
        outputs.push_back(weights.apply(narrow_to_visible_keys(value)));
    }
    return cat(outputs, -2);
}

/// Validates the shapes of the inputs, and returns the shape of the scores.
Shape check_attention(std::string_view function_name, const Tensor& query, const Tensor& key, const Tensor& value) {
    const auto get_batch_shape = [](const Tensor& x) { return x.shape().part(0, x.dim() - 2); };
    if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
        key.size(-2) != value.size(-2)) {
        fail(function_name, "expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), not ",
             query.shape(), ", ", key.shape(), " and ", value.shape());
    }
    const Shape batch = detail::broadcast_shapes(function_name, get_batch_shape(query), get_batch_shape(key));
    return detail::broadcast_shapes(function_name, batch, get_batch_shape(value))
        .concat({query.size(-2), key.size(-2)});
}

/// Merges `attn_mask` and `key_padding_mask` into one additive mask that broadcasts to `scores` (batch, heads, L, S).
/// Returns an undefined tensor if neither is set.
Tensor merge_masks(const AttendOptions& options, const Shape& scores, bool is_batched, DType dtype) {
    Tensor mask;
    if (const Tensor& input_mask = options.attn_mask; input_mask.defined()) {
        const Shape shared_shape = scores.part(2, 4);
        const Shape per_head = shared_shape.with_new_axis(0, scores.numel(0, 2));
        if (input_mask.shape() != shared_shape && input_mask.shape() != per_head) {
            fail(multihead_name, "attn_mask must have shape ", shared_shape, " or ", per_head, ", not ",
                 input_mask.shape());
        }
        mask = reshape(to_additive_mask(multihead_name, "attn_mask", input_mask, true, dtype),
                       input_mask.dim() == 2 ? shared_shape : scores);
    }
    if (const Tensor& input_mask = options.key_padding_mask; input_mask.defined()) {
        const Shape expected_shape = is_batched ? Shape{scores[0], scores[3]} : Shape{scores[3]};
        if (input_mask.shape() != expected_shape)
            fail(multihead_name, "key_padding_mask must have shape ", expected_shape, ", not ", input_mask.shape());
        const Tensor padding = to_additive_mask(multihead_name, "key_padding_mask", input_mask, true, dtype);
        mask = add_masks(mask, reshape(padding, {scores[0], 1, 1, scores[3]}));
    }
    return mask;
}

Linear make_output_projection(Index width, Index head_count, const MultiheadAttentionOptions& options) {
    if (width < 1 || head_count < 1 || width % head_count != 0) {
        fail(multihead_name, "embed_dim = ", width, " must be a positive multiple of num_heads = ", head_count);
    }
    Linear layer(width, width, {.bias = options.bias, .dtype = options.dtype});
    if (options.bias) layer.bias.assign(zeros({width}, options.dtype));
    return layer;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
    constexpr std::string_view name = "scaled_dot_product_attention";
    const Shape scores = check_attention(name, query, key, value);
    const DeviceScope device_scope(query.device());
    AttentionOptions additive_options = options;
    if (const Tensor& mask = options.attn_mask; mask.defined()) {
        detail::check_broadcastable(name, "attn_mask", mask.shape(), scores);
        additive_options.attn_mask =
            to_additive_mask(name, "attn_mask", mask, false, promote_types(query.dtype(), f32));
    }
    return attend_in_blocks(query, key, value, additive_options);
}

MultiheadAttention::MultiheadAttention(Index embed_dim, Index num_heads, const MultiheadAttentionOptions& options)
    : out_proj(make_output_projection(embed_dim, num_heads, options)),
      widths_{embed_dim, options.kdim.value_or(embed_dim), options.vdim.value_or(embed_dim)},
      head_count_(num_heads),
      dropout_(options.dropout),
      batch_first_(options.batch_first) {
    const auto [width, kdim, vdim] = widths_;
    if (kdim < 1 || vdim < 1) fail(multihead_name, "kdim and vdim must be positive, not ", kdim, " and ", vdim);
    detail::check_probability(multihead_name, "dropout", dropout_);
    const auto make_projection = [&](Index row_count, Index column_count) {
        Variable weight(zeros({row_count, column_count}, options.dtype));
        init::xavier_uniform(weight);
        return weight;
    };
    if (kdim == width && vdim == width) {
        in_proj_weight = make_projection(3 * width, width);
    } else {
        q_proj_weight = make_projection(width, width);
        k_proj_weight = make_projection(width, kdim);
        v_proj_weight = make_projection(width, vdim);
    }
    if (options.bias) in_proj_bias = Variable(zeros({3 * width}, options.dtype));
}

void MultiheadAttention::check_sequences(const Tensor& query, const Tensor& key, const Tensor& value) const {
    const int rank = query.dim();
    const int batch_axis = batch_first_ ? 0 : 1;
    if ((rank == 2 || rank == 3) && key.dim() == rank && query.size(-1) == widths_[0] && key.size(-1) == widths_[1] &&
        value.shape() == key.shape().with(rank - 1, widths_[2]) &&
        (rank == 2 || query.size(batch_axis) == key.size(batch_axis))) {
        return;
    }
    const auto format_shape = [&](const std::string& length, Index width) {
        return '(' + (batch_first_ ? "batch, " + length : length + ", batch") + ", " + std::to_string(width) + ')';
    };
    fail(multihead_name, "expected a query ", format_shape("L", widths_[0]), ", a key ", format_shape("S", widths_[1]),
         " and a value ", format_shape("S", widths_[2]), ", or all without the batch axis, not ", query.shape(), ", ",
         key.shape(), " and ", value.shape());
}

// Slices the packed weight instead of one packed projection, so that the backward pass does not concatenate three
// sequence-sized gradients.
Tensor MultiheadAttention::project_heads(const Tensor& x, int input_index) const {
    const Index width = widths_[0];
    const auto slice_packed = [&](const Variable& packed) { return narrow(packed, 0, input_index * width, width); };
    const std::array separate{&q_proj_weight, &k_proj_weight, &v_proj_weight};
    const Tensor weight = in_proj_weight.defined() ? slice_packed(in_proj_weight) : separate.at(input_index)->value();
    const Tensor projected = linear(x, weight, in_proj_bias.defined() ? slice_packed(in_proj_bias) : Tensor());
    const Shape sequences =
        x.dim() == 3 ? x.shape().part(0, 2) : Shape{x.size(0)}.with_new_axis(batch_first_ ? 0 : 1, 1);
    return permute(reshape(projected, sequences.concat({head_count_, width / head_count_})),
                   batch_first_ ? Shape{0, 2, 1, 3} : Shape{1, 2, 0, 3});
}

Attended MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const AttendOptions& options) {
    check_sequences(query, key, value);
    const DeviceScope device_scope(query.device());
    const bool is_batched = query.dim() == 3;
    const Tensor queries = project_heads(query, 0);
    const Tensor keys = project_heads(key, 1);
    const Tensor mask = merge_masks(options, queries.shape().with(3, keys.size(2)), is_batched, queries.dtype());
    const AttentionOptions per_head{
        .attn_mask = mask, .dropout_p = is_training() ? dropout_ : 0, .is_causal = options.is_causal};
    const auto project_output = [&](const Tensor& heads) {
        return out_proj(reshape(permute(heads, batch_first_ ? Shape{0, 2, 1, 3} : Shape{2, 0, 1, 3}), query.shape()));
    };
    if (!options.need_weights)
        return {project_output(attend_in_blocks(queries, keys, project_heads(value, 2), per_head)), {}};

    const AttentionWeights weights = compute_attention_weights(queries, keys, per_head);
    const Tensor output = project_output(weights.apply(project_heads(value, 2)));
    Tensor returned_weights = weights.numerators * weights.row_scales;
    if (options.average_attn_weights) returned_weights = mean(returned_weights, 1);
    return {output, is_batched ? returned_weights : squeeze(returned_weights, 0)};
}

void MultiheadAttention::members(Visitor& visit) {
    visit("in_proj_weight", in_proj_weight);
    visit("q_proj_weight", q_proj_weight);
    visit("k_proj_weight", k_proj_weight);
    visit("v_proj_weight", v_proj_weight);
    visit("in_proj_bias", in_proj_bias);
    visit("out_proj", out_proj);
}

}  // namespace xg::nn
