#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/schema/names.hpp>

#include <algorithm>
#include <random>

namespace xg::detail {

Index compute_validation_row_count(Index row_count, const train::LoadTableOptions& options) {
    const Index count = std::min<Index>(10'000, std::llround(static_cast<double>(row_count) * options.validation));
    // A smaller validation set would give a meaningless loss, and a smaller training set too little data.
    return count >= std::max<Index>(5, options.window) && row_count - count >= std::max<Index>(20, options.window)
               ? count
               : 0;
}

/// Floyd's sampling. It uses the engine directly, because distributions differ between standard libraries.
std::set<Index> sample_row_indices(Index count, Index row_count, std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    std::set<Index> selected;
    for (Index last = row_count - count; last < row_count; ++last) {
        if (!selected.insert(static_cast<Index>(engine() % static_cast<std::uint64_t>(last + 1))).second)
            selected.insert(last);
    }
    return selected;
}

void append_ids_and_labels(train::Table& table, const io::TableReader& reader, const io::Rows& rows,
                           std::optional<Index> id, std::optional<Index> label) {
    for (Index row = 0; label && row < rows.size(); ++row)
        table.labels.push_back(train::parse_label(reader, rows, row, *label));
    for (Index row = 0; id && row < rows.size(); ++row) {
        table.ids += rows.text(row, *id);
        if (rows.text(row, *id).empty() && !rows.is_missing(row, *id))
            table.ids += make_category_token({rows.number(row, *id), {}});
        table.id_ends.push_back(table.ids.size());
    }
}

std::string describe_window_shortfall(Index row_count, Index window) {
    return "has " + std::to_string(row_count) + (row_count == 1 ? " row" : " rows") + ", fewer than the window of " +
           std::to_string(window);
}

void split_validation_rows(train::Table& table, const CellStore& cells, const train::LoadTableOptions& options) {
    const Index count = compute_validation_row_count(cells.row_count(), options);
    if (options.window > 1) {
        table.training_rows = cells.row_count() - count;
        return;
    }
    const std::set<Index> selected = sample_row_indices(count, cells.row_count(), options.seed);
    table.training_rows = cells.row_count() - std::ssize(selected);
    Index target_row = table.training_rows;
    for (const Index source_row : selected) {
        if (source_row >= table.training_rows) break;
        while (selected.contains(target_row)) ++target_row;
        std::swap_ranges(cells.row(source_row), cells.row(source_row + 1), cells.row(target_row));
        if (!table.labels.empty()) std::iter_swap(table.labels.begin() + source_row, table.labels.begin() + target_row);
        table.moved.emplace_back(source_row, target_row);
        table.moved.emplace_back(target_row++, source_row);
    }
    std::ranges::sort(table.moved);
}

}  // namespace xg::detail
