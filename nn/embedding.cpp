#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/embedding.hpp>

namespace xg::nn {
namespace {

Index normalize_padding_index(std::string_view function_name, Index padding_idx, Index row_count) {
    if (padding_idx < -row_count || padding_idx >= row_count) {
        detail::fail(function_name, "padding_idx ", padding_idx, " is out of range for ", row_count, " rows");
    }
    return padding_idx < 0 ? padding_idx + row_count : padding_idx;
}

}  // namespace

Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<Index> padding_idx) {
    if (weight.dim() != 2) detail::fail("embedding", "weight must have shape (rows, width), not ", weight.shape());
    check_indices("embedding", "index", input, weight.size(0));
    const Tensor indices = flatten(input);
    Tensor rows = index_select(weight, 0, indices);
    if (padding_idx) {
        const Tensor is_padding = indices == normalize_padding_index("embedding", *padding_idx, weight.size(0));
        rows = where(unsqueeze(is_padding, 1), detach(rows), rows);
    }
    return reshape(rows, input.shape().concat({weight.size(1)}));
}

Embedding::Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options)
    : padding_idx_(options.padding_idx) {
    if (num_embeddings < 1 || embedding_dim < 1) {
        detail::fail("Embedding", "num_embeddings and embedding_dim must be positive, not ", num_embeddings, " and ",
                     embedding_dim);
    }
    Tensor table = randn({num_embeddings, embedding_dim}, options.dtype);
    if (padding_idx_) {
        const Tensor is_padding =
            arange(num_embeddings) == normalize_padding_index("Embedding", *padding_idx_, num_embeddings);
        table = where(unsqueeze(is_padding, 1), 0, table);
    }
    weight = Variable(table);
}

}  // namespace xg::nn
