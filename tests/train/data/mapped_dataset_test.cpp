// Training from mapped files.
#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <numeric>
#include <set>

namespace xg::test {
namespace {

struct NumberedFiles : TemporaryDirectory {
    /// Row `i` holds (i, -i), and its label is i.
    train::Dataset write_numbered_rows(Index row_count, Index shuffle_bytes) const {
        io::write_npy(directory / "x.npy", stack({arange(row_count), -arange(row_count)}, 1).to(f32));
        io::write_npy(directory / "y.npy", arange(row_count));
        return {std::vector{io::MappedArray(directory / "x.npy"), io::MappedArray(directory / "y.npy")}, shuffle_bytes};
    }
};

std::vector<Index> read_epoch_labels(const train::Batches& batches) {
    std::vector<Index> labels;
    for (const train::Batch& batch : batches) {
        CHECK(is_bitwise_equal(select(batch[0], 1, 0).to(i64), batch[1]));
        labels.append_range(to_vector<Index>(batch[1]));
    }
    return labels;
}

bool has_each_row_once(std::vector<Index> labels, Index row_count) {
    std::ranges::sort(labels);
    return labels == to_vector<Index>(arange(row_count));
}

TEST_CASE_FIXTURE(NumberedFiles, "MappedArray reads the same rows as read_npy in any dtype") {
    const Tensor values = randn({7, 2, 3}, Generator(1), f64) * 100;
    io::write_npy(directory / "a.npy", values);
    const std::vector<Index> indices{6, 0, 6, 3};
    for (const DType dtype : {f64, f32, i64, boolean}) {
        const io::MappedArray array(directory / "a.npy", dtype);
        CHECK(is_bitwise_equal(array.read(indices), index_select(values, 0, tensor(indices)).to(dtype)));
    }
    CHECK(throws_error([&] { io::MappedArray(directory / "a.npy").read(std::vector<Index>{7}); }, "MappedArray",
                       {"no row 7"}));
    const auto truncated = write_file(read_file(directory / "a.npy").substr(0, 200));
    CHECK(throws_error([&] { io::MappedArray{truncated}; }, "MappedArray", {"truncated"}));
}

TEST_CASE_FIXTURE(NumberedFiles, "Batches over mapped files yields each row once, and supports random access") {
    for (const auto [row_count, shuffle_bytes, batch_size] : std::vector<std::array<Index, 3>>{
             {1, 1, 4}, {100, 1, 7}, {5003, 16'000, 64}, {5003, 16'000, 3000}, {4096, 8192, 512}}) {
        INFO(text(row_count, ' ', shuffle_bytes, ' ', batch_size));
        const train::Dataset data = write_numbered_rows(row_count, shuffle_bytes);
        CHECK(read_epoch_labels(train::Batches(data, {.batch_size = batch_size, .shuffle = false})) ==
              to_vector<Index>(arange(row_count)));
        const train::Batches batches(data, {.batch_size = batch_size}, Generator(3));
        const std::vector<Index> labels = read_epoch_labels(batches);
        CHECK(has_each_row_once(labels, row_count));

        const train::Batches repeated(data, {.batch_size = batch_size}, Generator(3));
        for (Index index = repeated.size() - 1; index >= 0; --index)
            CHECK(is_bitwise_equal(repeated[index], batches[index]));
        if (row_count > 1)
            CHECK(labels != read_epoch_labels(train::Batches(data, {.batch_size = batch_size}, Generator(4))));
    }
}

TEST_CASE_FIXTURE(NumberedFiles, "block shuffling mixes the rows of a sorted file") {
    constexpr Index row_count = 100'000;
    const train::Batches batches(write_numbered_rows(row_count, 160'000), {.batch_size = 200}, Generator(5));
    for (Index index = 0; index + 1 < batches.size(); ++index) {
        // The mean of 200 random rows from 128 random blocks has a standard deviation of 0.033.
        CHECK(std::abs(mean(batches[index][1].to(f64)).item() / row_count - 0.5) < 0.15);
    }
}

TEST_CASE_FIXTURE(NumberedFiles, "a mapped Dataset supports random_split, narrow and select") {
    const train::Dataset data = write_numbered_rows(20'011, 64'000);
    const auto [large_subset, small_subset] = train::random_split(data, {0.9, 0.1}, Generator(6));
    CHECK(small_subset.size() == 2001);
    std::vector<Index> labels = read_epoch_labels(train::Batches(small_subset, {.batch_size = 500}));
    CHECK(std::abs(mean(tensor(labels).to(f64)).item() / 20'011 - 0.5) < 0.08);
    labels.append_range(read_epoch_labels(train::Batches(large_subset, {.batch_size = 500})));
    CHECK(has_each_row_once(labels, 20'011));

    CHECK(has_values(data.narrow(100, 50).select(tensor({49, 0}))[1], {149, 100}));
    CHECK(throws_error([&] { data.narrow(20'000, 12); }, "narrow"));
    CHECK(throws_error([&] { data[0]; }, "Dataset", {"memory-mapped files"}));
}

TEST_CASE_FIXTURE(NumberedFiles, "fit on a small mapped file is bitwise identical to fit in memory") {
    const Tensor x = rand({300, 5}, Generator(7));
    io::write_npy(directory / "x.npy", x);
    const auto train_weights = [](const train::Dataset& data) {
        manual_seed(8);
        nn::Autoencoder model({5, 3});
        optim::Adam adam(model.parameters());
        train::fit(model, adam, data, [&](Arg batch) { return model.loss(batch); },
                   {.epochs = 3, .validation = data, .log = nullptr});
        return model.parameters().front().value();
    };
    CHECK(is_bitwise_equal(train_weights(io::MappedArray(directory / "x.npy")), train_weights(x)));
}

TEST_CASE_FIXTURE(NumberedFiles, "a memory-mapped table has the same values as one in memory") {
    const Tensor noise = randn({30'000, 4}, Generator(9), f64);
    // Columns: ordinary, far from zero, constant except in one row, with a missing value, and entirely missing.
    const Tensor row = unsqueeze(arange(30'000), 1);
    const Tensor cells = cat({narrow(noise, 1, 0, 2) + tensor({0.0, 1e9}), (row == 12'345).to(f64),
                              where(row == 777, nan, narrow(noise, 1, 3, 1)), full({30'000, 1}, nan, f64)},
                             1);
    io::write_npy(directory / "x.npy", cells);
    for (const Index window : {1, 3}) {
        const train::Table in_memory = train::load_table(directory / "x.npy", {.validation = 0.01, .window = window});
        const train::Table mapped =
            train::load_table(directory / "x.npy", {.validation = 0.01, .window = window, .memory = 400'000});
        REQUIRE(mapped.mapped);
        CHECK(mapped.size() < 3000);
        CHECK(mapped.get_file_training_row_count() == in_memory.training_rows);
        CHECK(describe(mapped.schema) == describe(in_memory.schema));

        std::vector<Index> table_indices(30'000);
        for (Index i = 0; i < in_memory.size(); ++i) table_indices[static_cast<std::size_t>(in_memory.place_of(i))] = i;
        std::vector<Index> matching_indices;
        for (Index i = 0; i < mapped.size(); ++i)
            matching_indices.push_back(table_indices[static_cast<std::size_t>(mapped.place_of(i))]);
        CHECK(close(mapped.values, index_select(in_memory.values, 0, tensor(matching_indices))));
        CHECK(std::ranges::count_if(matching_indices, [&](Index i) { return i < in_memory.training_rows; }) ==
              mapped.training_rows);

        const train::Dataset& examples = mapped.mapped->examples;
        CHECK(examples.size() == in_memory.training_rows - window + 1);
        const Tensor all_examples = examples.select(arange(examples.size()))[0];
        const auto sum_squares = [](Arg values) { return sum(square(where(isnan(values), 0, values)).to(f64), 0); };
        CHECK(close(sum_squares(narrow(all_examples, 1, 0, 4)),
                    sum_squares(narrow(in_memory.values, 0, 0, examples.size())), 1e-5));
        CHECK(any(isnan(mapped.mapped->extremes)).item<bool>());
    }
}

}  // namespace
}  // namespace xg::test
