#include "harness.hpp"
#include "targets.hpp"

#include <xgrad/tabular/loading/table.hpp>

#include <charconv>
#include <utility>

namespace xg::fuzz {
namespace {

/// Checks a number against `std::from_chars`, unless its '.' could be a thousands separator.
void check_csv_number(double number, std::string_view text) {
    double expected = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), expected);
    if (std::isnan(number) || error != std::errc() || end != text.data() + text.size()) return;
    const std::size_t point = text.find('.');
    if (point != text.npos && std::min(text.find_first_of("eE"), text.size()) == point + 4) return;
    require(number == expected, "a number is misread: " + std::string(text));
}

Index count_checked_rows(const std::filesystem::path& path, const io::TableOptions& options) {
    io::TableReader reader(path, options);
    Index count = 0;
    Index line = 0;
    while (const io::Rows* rows = reader.next()) {
        require(rows->size() > 0 && rows->columns == std::ssize(reader.head().names), "a block has the wrong shape");
        for (Index row = 0; row < rows->size(); ++row, ++count) {
            const Index next_line = rows->lines[static_cast<std::size_t>(row)];
            require(std::exchange(line, next_line) < next_line, "the line numbers do not increase");
            for (Index column = 0; column < rows->columns; ++column) {
                check_csv_number(rows->number(row, column), rows->text(row, column));
                require(!rows->raw_text(row, column).contains('\0'), "a cell has a zero byte");
            }
        }
    }
    return count;
}

/// Half of all inputs use the default options. For the others, the input's size selects the options.
train::LoadTableOptions select_csv_options(std::size_t size) {
    static const std::vector<train::LoadTableOptions> others{
        {.file = {.header = true}},
        {.file = {.header = false}, .categories = {"1"}},
        {.file = {.delimiter = ';', .decimal = ','}},
        {.file = {.delimiter = ' ', .skip_lines = 1}},
        {.file = {.decimal = '.', .missing = {"-9", "x"}}, .numbers = {"2"}},
        {.file = {.encoding = "windows-1252"}, .scaling = train::Scaling::shared},
        {.id = "1", .label = "2", .keep_ids = true},
        {.window = 2},
    };
    return size % 2 == 0 ? train::LoadTableOptions() : others[size / 2 % others.size()];
}

}  // namespace

void fuzz_csv(std::string_view bytes) {
    // An input that ends in "..." is extended past the reader's buffer size by repeating its second half.
    std::string text(bytes);
    if (bytes.ends_with("...")) {
        text.resize(text.size() - 3);
        const std::string half = text.substr(text.size() / 2);
        while (!half.empty() && text.size() < 70'000) text += half;
    }
    const MemoryFile file(text);
    const train::LoadTableOptions options = select_csv_options(bytes.size());
    Index rows = 0;
    train::Table table;
    if (!file.try_run([&] { rows = count_checked_rows(file.path(), options.file); })) return;
    if (!file.try_run([&] { table = train::load_table(file.path(), options); })) return;
    require(table.size() == rows, "the table has lost rows");
    const std::string json = to_json(table.schema);
    const train::Schema schema = train::schema_from_json(json);
    require(to_json(schema) == json && !describe(schema).empty(), "the schema changes in a round trip");

    // Loading the training file with its schema must reproduce the training values.
    const auto trained = to_vector<float>(table.values);
    const auto reloaded = to_vector<float>(train::load_table_as(file.path(), schema, options.file).values);
    require(reloaded.size() == trained.size(), "the file has other rows the second time");
    for (Index row = 0, width = schema.size(); row < rows; ++row) {
        const float* const first = trained.data() + row * width;
        require(std::none_of(first, first + width, [](float value) { return std::isinf(value); }),
                "a value is infinite");
        require(std::equal(first, first + width, reloaded.data() + table.place_of(row) * width, is_same_number),
                "the file has other values the second time");
    }
}

}  // namespace xg::fuzz
