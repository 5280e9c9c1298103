#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/loading/time_order.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <algorithm>
#include <numeric>

namespace xg::train {

Index Table::place_of(Index row) const {
    const auto found = std::ranges::lower_bound(moved, std::pair(row, Index{0}));
    return found != moved.end() && found->first == row ? found->second : row;
}

std::string Table::name_of(Index row) const {
    const auto file_row = static_cast<std::size_t>(place_of(row));
    if (id_ends.empty()) return std::to_string(file_row + 1);
    const std::size_t start = file_row == 0 ? 0 : id_ends.at(file_row - 1);
    return ids.substr(start, id_ends.at(file_row) - start);
}

Table load_table_as(const std::filesystem::path& path, const Schema& schema, const io::TableOptions& options,
                    Index window) {
    io::TableReader reader(path, options);
    const ColumnMatch match(schema, reader);
    const std::optional<Index> id = match.find(schema.id);
    const std::optional<Index> label = match.find(schema.label);
    std::vector<Index> columns(schema.columns.size());
    std::ranges::iota(columns, 0);

    Table table{.schema = schema, .values = {}};
    detail::CellStore cells;
    detail::TimeOrderChecker time_order(reader);
    while (const io::Rows* rows = reader.next()) {
        if (window > 1) time_order.add_rows(*rows);
        match.convert(*rows, cells.append(rows->size(), columns));
        detail::append_ids_and_labels(table, reader, *rows, id, label);
    }
    if (cells.row_count() == 0) reader.fail("the file has no rows");
    if (cells.row_count() < window)
        reader.fail("the file " + detail::describe_window_shortfall(cells.row_count(), window));
    table.disorder = time_order.check_order(schema, &match);
    table.values = std::move(cells).to_tensor();
    table.skipped = reader.skipped();
    return table;
}

std::int8_t parse_label(const io::TableReader& reader, const io::Rows& rows, Index row, Index column) {
    if (rows.is_missing(row, column)) return -1;
    const double number = rows.number(row, column);
    if (number == 0 || number == 1) return static_cast<std::int8_t>(number);

    static const detail::StringMap<std::int8_t> label_values = {
        {"false", 0},    {"f", 0},         {"no", 0},       {"n", 0},      {"normal", 0},  {"nominal", 0},
        {"inlier", 0},   {"ok", 0},        {"good", 0},     {"benign", 0}, {"legit", 0},   {"legitimate", 0},
        {"true", 1},     {"t", 1},         {"yes", 1},      {"y", 1},      {"anomaly", 1}, {"anomalous", 1},
        {"abnormal", 1}, {"outlier", 1},   {"bad", 1},      {"fault", 1},  {"faulty", 1},  {"fraud", 1},
        {"attack", 1},   {"malicious", 1}, {"malignant", 1}};
    auto found = label_values.find(rows.text(row, column));
    if (found == label_values.end()) found = label_values.find(detail::normalize_name(rows.text(row, column)));
    if (found != label_values.end()) return found->second;
    reader.fail("the label " + detail::quote_name(detail::make_category_token({number, rows.text(row, column)})) +
                    " is not recognized: mark outliers with 1, true, yes, anomaly or outlier, and other rows with 0, "
                    "false, no or normal",
                rows.lines[static_cast<std::size_t>(row)], column,
                {{"ignore", "", "to exclude a column of class labels"}});
}

}  // namespace xg::train
