// Loads a training file in one pass.
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/csv/totals.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/load_mapped.hpp>
#include <xgrad/tabular/loading/option_checks.hpp>
#include <xgrad/tabular/loading/roles.hpp>
#include <xgrad/tabular/loading/scaling.hpp>
#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/loading/time_order.hpp>
#include <xgrad/tabular/loading/unscaled_table.hpp>

namespace xg::train {
namespace {

using detail::ColumnProfiler;
using detail::ColumnRole;

class TableLoader {
public:
    TableLoader(const std::filesystem::path& path, const LoadTableOptions& options,
                const std::optional<std::filesystem::path>& spill_directory)
        : options_(options),
          reader_(path, options.file),
          head_(reader_.head()),
          time_order_(reader_),
          is_spilling_(spill_directory.has_value()) {
        if (spill_directory) {
            cells_ = detail::CellStore(*spill_directory);
            labels_ = detail::CellStore(*spill_directory);
        }
        if (std::ssize(head_.names) > Schema::max_columns)
            reader_.fail(
                format_text("the file has {} columns, and the limit is {}", head_.names.size(), Schema::max_columns));
        Index position = 0;
        for (const ColumnRole role : detail::resolve_column_roles(reader_, options)) assign_role(position++, role);
    }

    detail::UnscaledTable load() && {
        while (const io::Rows* rows = reader_.next()) {
            if (options_.window > 1) time_order_.add_rows(*rows);
            if (rows->size() > 0) add_rows(*rows);
        }
        detail::check_row_count(reader_, cells_.row_count(), options_.window);
        infer_column_types();
        detail::complete_schema(schema_, reader_, options_);
        table_.disorder = time_order_.check_order(schema_);
        table_.skipped = reader_.skipped();
        return {std::move(table_), std::move(cells_), std::move(token_values_), head_.is_uint8, std::move(labels_)};
    }

private:
    /// A stored column. Numbers of magnitude up to `max_magnitude` bypass its profiler.
    struct Slot {
        Index position;
        double origin;
        double max_magnitude;
        ColumnProfiler* profiler;
    };

    const std::string& get_name(Index position) const { return head_.names[static_cast<std::size_t>(position)]; }
    void exclude_column(Index position, LeftOut::Why reason) {
        schema_.left_out.push_back({get_name(position), reason, position});
    }

    void assign_role(Index position, ColumnRole role) {
        if (role == ColumnRole::ignored) {
            exclude_column(position, LeftOut::Why::ignored);
        } else if (role == ColumnRole::id) {
            exclude_column(position, LeftOut::Why::id);
            schema_.id = get_name(position);
            if (options_.keep_ids && !is_spilling_) id_ = position;
        } else if (role == ColumnRole::label) {
            exclude_column(position, LeftOut::Why::label);
            schema_.label = get_name(position);
            label_ = position;
        } else {
            profilers_.emplace_back(reader_, position, role);
        }
    }

    void add_rows(const io::Rows& rows) {
        detail::append_ids_and_labels(table_, reader_, rows, id_, label_);
        if (is_spilling_ && label_)
            std::ranges::copy(std::exchange(table_.labels, {}), labels_.append(rows.size(), {0}).begin());
        if (stores_raw_bytes()) {
            std::ranges::transform(rows.numbers, cells_.append(rows.size(), stored_positions_).begin(),
                                   [](double byte) { return static_cast<float>(byte); });
            return;
        }
        last_line_ = rows.lines.back();
        assign_slots(rows);
        float* cell = cells_.append(rows.size(), stored_positions_).data();
        for (Index row = 0; row < rows.size(); ++row) {
            const double* numbers = rows.numbers.data() + row * rows.columns;
            for (const Slot& slot : slots_) {
                const double number = numbers[slot.position];
                *cell++ = std::abs(number) <= slot.max_magnitude ? detail::to_unscaled(number, slot.origin)
                                                                 : slot.profiler->add_cell(rows, row);
            }
        }
    }

    /// Whether all columns are uint8 and stored verbatim, which is known after the first block.
    bool stores_raw_bytes() const {
        return head_.is_uint8 && options_.categories.empty() && stored_positions_.size() == head_.names.size();
    }

    /// Assigns slots to the columns that need storage, and profiles the other columns' cells.
    void assign_slots(const io::Rows& rows) {
        slots_.clear();
        stored_positions_.clear();
        for (ColumnProfiler& profiler : profilers_) {
            profiler.prepare_block(rows, is_spilling_);
            if (profiler.needs_storage()) {
                slots_.push_back({profiler.position(), profiler.origin(),
                                  profiler.needs_every_number() ? -1 : detail::max_cell_magnitude, &profiler});
                stored_positions_.push_back(profiler.position());
            } else {
                for (Index row = 0; row < rows.size(); ++row) profiler.add_cell(rows, row);
            }
        }
    }

    void infer_column_types() {
        std::vector<double> origins;
        stored_positions_.clear();
        for (const ColumnProfiler& profiler : profilers_) {
            if (!profiler.needs_storage()) continue;
            stored_positions_.push_back(profiler.position());
            origins.push_back(profiler.origin());
        }
        cells_.select_columns(stored_positions_);
        const auto get_number = [&](Index row, Index slot) {
            return origins[static_cast<std::size_t>(slot)] + cells_.row(row)[slot];
        };
        if (!head_.is_array && detail::has_unlabeled_totals_row(cells_.row_count(), cells_.width(), get_number))
            reader_.fail(detail::totals_row_message, last_line_);

        stored_positions_.clear();
        Index slot = 0;
        for (ColumnProfiler& profiler : profilers_) {
            std::optional<detail::UnscaledColumn> cells;
            if (profiler.needs_storage()) cells.emplace(cells_, slot++);
            apply_inferred_type(profiler, profiler.infer_type(cells_.row_count(), cells));
        }
        cells_.select_columns(stored_positions_);
    }

    void apply_inferred_type(const ColumnProfiler& profiler, ColumnProfiler::InferredType type) {
        const Index position = profiler.position();
        // Exclude a series' timestamp, since all future values would lie outside its training range.
        if (profiler.role() == ColumnRole::automatic && std::holds_alternative<ColumnProfiler::Numeric>(type) &&
            profilers_.size() > 1 && time_order_.is_timestamp_column(position))
            type = LeftOut::Why::date;
        if (const auto* reason = std::get_if<LeftOut::Why>(&type)) return exclude_column(position, *reason);
        stored_positions_.push_back(position);
        Column& column = schema_.columns.emplace_back(Column{.name = get_name(position), .position = position});
        token_values_.emplace_back();
        if (auto* categories = std::get_if<detail::Vocabulary::Categories>(&type)) {
            column.kind = Column::Kind::category;
            column.categories = std::move(categories->names);
            token_values_.back() = std::move(categories->values);
        } else {
            column.origin = profiler.origin();
        }
    }

    const LoadTableOptions& options_;
    io::TableReader reader_;
    const io::TableHead& head_;
    detail::TimeOrderChecker time_order_;
    bool is_spilling_;
    Table table_;
    Schema& schema_ = table_.schema;
    std::optional<Index> id_, label_;

    std::vector<ColumnProfiler> profilers_;
    std::vector<Slot> slots_;
    /// The file positions of the columns in `cells_`.
    std::vector<Index> stored_positions_;
    detail::CellStore cells_;
    detail::CellStore labels_;
    Index last_line_ = 0;
    std::vector<std::vector<float>> token_values_;
};

}  // namespace

Table load_table(const std::filesystem::path& path, const LoadTableOptions& options) {
    check(options);
    if (std::optional mapped = detail::load_mapped_table(path, options)) return std::move(*mapped);

    auto [table, cells, token_values, is_uint8, labels] = detail::load_unscaled_table(path, options);
    detail::split_validation_rows(table, cells, options);
    detail::fit_scales(table.schema, nullptr, cells, table.training_rows, is_uint8, options.window > 1);
    detail::check_has_variance(path, table.schema);
    detail::apply_scales(table.schema, cells, token_values);
    table.values = std::move(cells).to_tensor();
    return std::move(table);
}

}  // namespace xg::train

xg::detail::UnscaledTable xg::detail::load_unscaled_table(const std::filesystem::path& path,
                                                          const train::LoadTableOptions& options,
                                                          const std::optional<std::filesystem::path>& spill_directory) {
    return train::TableLoader(path, options, spill_directory).load();
}
