#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/train/distributed/data_parallel.hpp>

#include <zlib.h>

namespace xg::detail {
namespace {

BatchShard make_shard(Index total, const train::Ranks& ranks) {
    if (ranks.size() == 1) return {0, total, total, {}};
    const Index first = total * ranks.rank() / ranks.size();
    return {first, total * (ranks.rank() + 1) / ranks.size() - first, total,
            [ranks](const Tensor& term) { return ranks.sum(term); }};
}

/// Sums each tensor over the ranks, with one message per dtype.
std::vector<Tensor> all_reduce_packed(const train::Ranks& ranks, std::vector<Tensor> terms) {
    for (const DType dtype : {f32, f64}) {
        std::vector<Tensor> flat;
        for (const Tensor& term : terms) {
            if (term.dtype() == dtype) flat.push_back(reshape(term, {term.numel()}));
        }
        if (flat.empty()) continue;
        const Tensor packed = cat(std::exchange(flat, {}));
        // Releasing the terms before they are computed lets a compiled plan write them directly into the message
        // buffer.
        std::vector<std::pair<Tensor*, Shape>> destinations;
        for (Tensor& term : terms) {
            if (term.dtype() == dtype) destinations.emplace_back(&term, std::exchange(term, Tensor()).shape());
        }
        const Tensor totals = ranks.sum(packed);
        Index start = 0;
        for (const auto& [term, shape] : destinations) {
            *term = reshape(narrow(totals, 0, start, shape.numel()), shape);
            start += shape.numel();
        }
    }
    return terms;
}

}  // namespace

RankBatch::RankBatch(const train::Batches& batches, Index index, const train::Ranks& ranks, Device device)
    : shard(make_shard(batches.get_row_count(index), ranks)),
      rows(batches.get_rows(index, shard.first, shard.get_local_row_count())) {
    for (Tensor& tensor : rows) {
        if (tensor.device() < device) tensor = tensor.to(device);
    }
}

void sum_over_ranks(const train::Ranks& ranks, const std::vector<Variable>& parameters, Tensor& loss,
                    Gradients& gradients) {
    std::vector<Variable> trainable_parameters;
    std::ranges::copy_if(parameters, std::back_inserter(trainable_parameters), &Variable::trainable);
    std::vector<Tensor> terms;
    std::vector<float> has_gradient;
    for (const Variable& parameter : trainable_parameters) {
        const Tensor* const gradient = gradients.find(parameter, terms.size());
        terms.push_back(gradient != nullptr ? *gradient : zeros(parameter.shape(), parameter.dtype()));
        has_gradient.push_back(gradient != nullptr ? 1 : 0);
    }
    terms.push_back(loss);
    terms.push_back(tensor(has_gradient).to(loss.dtype()));
    gradients = {};

    const std::vector<Tensor> totals = all_reduce_packed(ranks, std::move(terms));
    loss = totals[trainable_parameters.size()];
    has_gradient = to_vector<float>(totals.back());
    for (std::size_t i = 0; i < trainable_parameters.size(); ++i) {
        if (has_gradient[i] > 0) gradients.set(trainable_parameters[i], totals[i]);
    }
}

void check_same_as_rank_0(const train::Ranks& ranks, const io::Metadata& settings) {
    const auto check = [&](const std::string& setting) {
        if (const std::string expected = ranks.broadcast(setting); expected != setting)
            fail("fit", "the ranks differ: rank 0 has ", expected, ", but this rank has ", setting);
    };
    for (const auto& [name, value] : settings) check(std::string(name).append(" = ").append(value));
    check("no more settings");
}

std::string compute_sample_checksum(const train::Dataset& data) {
    constexpr Index max_rows = 64;
    const DeviceScope device_scope(data.device());
    uLong checksum = 0;
    for (const Tensor& rows : data.select(arange(0, data.size(), 1 + data.size() / max_rows)).tensors()) {
        const Elements<float> values(rows.to(f32));
        checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(float));
    }
    return std::to_string(checksum);
}

}  // namespace xg::detail
