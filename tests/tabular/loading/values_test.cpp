#include <xgrad/tabular/loading/cell_store.hpp>

#include <random>
#include <set>

#include "tabular/table_files.hpp"

namespace xg::test {
namespace {

TEST_CASE_FIXTURE(TableFiles, "scales depend only on training rows, at any magnitude") {
    std::mt19937 engine(3);
    for (const auto& [center, deviation] : {std::pair(0.0, 1.0), {1700000000.25, 0.5}, {1e-30, 1e-31}, {-3e30, 1e29}}) {
        CAPTURE(center);
        Numbers cells;
        for (int i = 0; i < 300; ++i) cells.push_back(std::normal_distribution(center, deviation)(engine));
        const auto csv = [&] {
            return make_csv("x", 300, [&](int i) { return text(cells[static_cast<std::size_t>(i)]); });
        };
        // An extreme value in a validation row must not affect the scale.
        const train::Table first = load(csv());
        cells[static_cast<std::size_t>(first.place_of(270))] = center + 1e7 * deviation;
        const train::Table table = load(csv());
        REQUIRE(table.training_rows == 270);

        const auto cell = [&](Index row) { return cells[static_cast<std::size_t>(table.place_of(row))]; };
        double mean = 0, variance = 0;
        for (Index row = 0; row < 270; ++row) mean += (cell(row) - center) / 270;
        for (Index row = 0; row < 270; ++row) variance += std::pow(cell(row) - center - mean, 2) / 270;
        Numbers expected;
        for (Index row = 0; row < 300; ++row) expected.push_back((cell(row) - center - mean) / std::sqrt(variance));
        CHECK(has_values(table.values, expected));
        CHECK(std::abs(table.schema.columns[0].number_of(to_vector<float>(table.values)[5]) - cell(5)) <
              1e-6 * deviation);
    }
}

TEST_CASE_FIXTURE(TableFiles, "the validation split follows the seed and permutes ids and labels with the rows") {
    const std::string csv = make_csv("key,x,y", 200, [](int i) { return text("k", i, ",", i, ",", i % 2); });
    const auto get_validation_rows = [&](std::uint64_t seed) {
        const train::Table table = load(csv, {.id = "key", .label = "y", .seed = seed, .keep_ids = true});
        const std::vector<float> values = to_vector<float>(table.values);
        std::set<Index> file_rows;
        for (std::size_t row = 0; row < 200; ++row) {
            const Index file_row = table.place_of(static_cast<Index>(row));
            CHECK(std::lround(table.schema.columns[0].number_of(values[row])) == file_row);
            CHECK(table.name_of(static_cast<Index>(row)) == text("k", file_row));
            CHECK(table.labels[row] == file_row % 2);
            if (static_cast<Index>(row) >= table.training_rows) file_rows.insert(file_row);
        }
        return file_rows;
    };
    CHECK(get_validation_rows(1).size() == 20);
    CHECK(get_validation_rows(1) == get_validation_rows(1));
    CHECK(get_validation_rows(1) != get_validation_rows(2));
    CHECK(load(make_csv("x", 30, [](int i) { return text(i % 4); })).training_rows == 30);
}

TEST_CASE_FIXTURE(TableFiles, "Scaling::shared maps uint8 to x / 255 and other ranges to [0, 1]") {
    const train::Table images = load(make_idx({3, 4, 5}));
    CHECK(images.schema.shares_scale);
    CHECK(images.schema.row_shape == Shape{4, 5});
    const std::vector<float> values = to_vector<float>(images.values);
    for (std::size_t i = 0; i < 60; ++i) CHECK(values[i] == static_cast<float>(i) / 255);
    CHECK(has_values(load("a,b\n-2,6\n0,6\n", {.scaling = train::Scaling::shared}).values, {0, 1, 0.25, 1}));
    CHECK(has_values(load(make_idx({2, 2}), {.scaling = train::Scaling::each}).values, {-1, -1, 1, 1}));
}

TEST_CASE_FIXTURE(TableFiles,
                  "load_table_as reproduces training values bitwise when columns start late or are excluded") {
    const int rows = 40'000;
    const std::string csv = make_csv("note,big,late,kind,fixed,late_kind", rows, [&](int i) {
        const bool is_late = i > rows - 500;
        return text(i < rows / 2 ? "a" : text("n", i), ",17000000", 10 + i % 89, ".", i, ",",
                    is_late ? text(i % 13) : "", ",",
                    i < rows / 3 ? "0.7"
                    : i % 2 == 0 ? "p"
                                 : "q",
                    ",0.1,", is_late && i % 3 == 0 ? "u" : "");
    });
    const train::Table table = load(csv);
    REQUIRE(table.schema.size() == 5);
    const std::vector<float> in_order =
        to_vector<float>(load_with_schema(csv, train::schema_from_json(to_json(table.schema))).values);
    CHECK(is_bitwise_equal(table.values, generate<float>({rows, 5}, [&](std::span<float> out) {
                               for (Index row = 0; row < rows; ++row)
                                   std::copy_n(in_order.begin() + 5 * table.place_of(row), 5, out.begin() + 5 * row);
                           })));
}

TEST_CASE("CellStore preserves cell positions as the column set changes") {
    std::mt19937 engine(5);
    const auto sample_columns = [&] {
        std::vector<Index> columns;
        for (Index column = 0; column < 4; ++column) {
            if (engine() % 3 != 0) columns.push_back(column);
        }
        return columns;
    };
    for (int trial = 0; trial < 300; ++trial) {
        const std::vector<Index> kept = sample_columns();
        detail::CellStore store;
        Numbers expected;
        for (Index row = 0; row < 8; row += 2) {
            const std::vector<Index> columns = sample_columns();
            float* cell = store.append(2, columns).data();
            for (const Index r : {row, row + 1}) {
                for (const Index column : columns) *cell++ = static_cast<float>(10 * r + column);
                for (const Index column : kept)
                    expected.push_back(std::ranges::contains(columns, column) ? static_cast<double>(10 * r + column)
                                                                              : nan);
            }
        }
        store.select_columns(kept);
        CHECK(has_values(std::move(store).to_tensor(), expected));
    }
}

}  // namespace
}  // namespace xg::test
