// Compares a shallow and a deep network that compute the parity of n bits. The weights are constructed, not trained,
// and both networks are checked on all 2^n inputs.
// Usage: parity [--quick]
//
// One hidden layer with a unit per odd-parity pattern needs 2^(n-1) units. A deep network reuses intermediate results,
// and needs 2n - 2. (One small layer can also work by counting the set bits, but that is specific to parity.)
#include <xgrad/xgrad.hpp>

#include <print>

namespace {

/// Returns all bit patterns, with shape (2^bit_count, bit_count).
xg::Tensor make_bit_patterns(int bit_count) {
    const xg::Tensor shifted =
        xg::floor(xg::unsqueeze(xg::arange(1 << bit_count), 1) / xg::pow(2, xg::arange(bit_count)));
    return shifted - 2 * xg::floor(shifted / 2);
}

xg::Tensor compute_parity(const xg::Tensor& bits) { return (1 - xg::prod(1 - 2 * bits, 1, true)) / 2; }

/// Each hidden unit computes relu(1 - Hamming distance to its pattern), and the output is the sum of the units.
xg::nn::MLP make_shallow_network(int bit_count) {
    const xg::Tensor first_bits = make_bit_patterns(bit_count - 1);
    const xg::Tensor odd_patterns = xg::cat({first_bits, 1 - compute_parity(first_bits)}, 1);
    const xg::Index unit_count = odd_patterns.size(0);
    xg::nn::MLP model({bit_count, unit_count, 1});
    model.load_state({{"0.weight", 2 * odd_patterns - 1},
                      {"0.bias", 1 - xg::sum(odd_patterns, 1)},
                      {"2.weight", xg::ones({1, unit_count})},
                      {"2.bias", xg::zeros({1})}});
    return model;
}

/// A binary tree of xor(a, b) = relu(a - b) + relu(b - a). `bit_count` must be a power of two.
xg::nn::Sequential make_deep_network(int bit_count) {
    xg::nn::Sequential model;
    const auto append_linear = [&](const xg::Tensor& weight) {
        xg::nn::Linear layer(weight.size(1), weight.size(0), {.bias = false});
        layer.weight.assign(weight);
        model.append(std::move(layer));
    };
    xg::Tensor to_bits = xg::eye(bit_count);  // maps the previous layer's activations to bits
    for (int width = bit_count; width > 1; width /= 2) {
        const xg::Tensor sum_pairs = xg::sum(xg::reshape(xg::eye(width), {width / 2, 2, width}), 1);
        const xg::Tensor differences = 2 * xg::eye(width) - xg::matmul(xg::transpose(sum_pairs), sum_pairs);
        append_linear(xg::matmul(differences, to_bits));
        model.append(xg::nn::ReLU());
        to_bits = sum_pairs;
    }
    append_linear(to_bits);
    return model;
}

/// Prints the size and error count of `model`. Returns whether it has `expected_unit_count` hidden units and no errors.
bool check_network(std::string_view name, xg::nn::Sequential model, int bit_count, xg::Index expected_unit_count) {
    const xg::nn::Summary summary = xg::nn::summary(model, xg::zeros({bit_count}));
    xg::Index unit_count = 0;
    for (const auto& row : summary.rows) unit_count += row.type == "ReLU" ? row.output->numel() : 0;
    xg::Index error_count = 0;
    for (const xg::Tensor& bits : xg::split(make_bit_patterns(bit_count), 64)) {
        error_count += xg::sum(model(bits) != compute_parity(bits)).item<xg::Index>();
    }
    std::println("{:2} bits, {:8} {:5} hidden units, {:6} parameters, {} errors on {} inputs", bit_count, name,
                 unit_count, summary.trainable, error_count, 1 << bit_count);
    return error_count == 0 && unit_count == expected_unit_count;
}

}  // namespace

int main(int argc, char** argv) {
    const bool quick = argc > 1 && std::string_view(argv[1]) == "--quick";
    bool passed = true;
    for (int bit_count = 2; bit_count <= (quick ? 8 : 16); bit_count *= 2) {
        passed &= check_network("shallow:", make_shallow_network(bit_count), bit_count, 1 << (bit_count - 1));
        passed &= check_network("deep:", make_deep_network(bit_count), bit_count, 2 * bit_count - 2);
    }
    return passed ? 0 : 1;
}
