#include <xgrad/autodiff/backend/parallel_for.hpp>
#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/loading/time_order.hpp>
#include <xgrad/tabular/model/model_impl.hpp>
#include <xgrad/tabular/model/row_queue.hpp>
#include <xgrad/tabular/model/streaming_inference.hpp>
#include <xgrad/tabular/schema/names.hpp>

namespace xg::detail {

using train::TableModel;

StreamingInference::StreamingInference(const TableModel& model, const train::Schema& schema, io::TableReader& reader,
                                       const train::ApplyOptions& options)
    : model_(model),
      schema_(schema),
      reader_(reader),
      options_(options),
      match_(schema, reader),
      id_column_(find_column(options.id, schema.id)) {}

std::optional<Index> StreamingInference::find_column(const std::optional<std::string>& requested_name,
                                                     const std::string& default_name) const {
    const std::string& name = requested_name ? *requested_name : default_name;
    if (name.empty()) return {};
    const std::optional<Index> found = match_.find(name);
    if (!requested_name) {
        // A model input serves as the id or label only on explicit request.
        for (Index column = 0; column < schema_.size(); ++column) {
            if (match_.get_source_index(column) == found) return {};
        }
        return found;
    }
    if (found) return found;
    if (const auto index = parse_column_number(name, std::ssize(reader_.head().names))) return index;
    reader_.fail("column '" + name + "' not found");
}

io::TableWriter& StreamingInference::open_output(KeyColumn key_column, std::vector<std::string> names,
                                                 const Shape& row_shape, bool use_f64) {
    key_column_ = !writes_text() || (key_column == KeyColumn::id && !id_column_) ? KeyColumn::none : key_column;
    if (key_column_ != KeyColumn::none) {
        const io::TableHead& head = reader_.head();
        std::string name = id_column_ ? "id" : "row";
        if (id_column_ && !options_.id && schema_.has_names) name = schema_.id;
        if (id_column_ && head.has_header) name = head.names[static_cast<std::size_t>(*id_column_)];
        while (std::ranges::contains(names, name)) name += "_id";
        names.insert(names.begin(), name);
    }
    if (options_.json) return writer_.emplace(io::json_lines, options_.output, names);
    return writer_.emplace(options_.output, names, row_shape, use_f64);
}

void StreamingInference::copy_cell(const io::Rows& rows, Index row, Index column) {
    const std::string_view text = rows.raw_text(row, column);
    text.empty() ? writer_->number(rows.number(row, column)) : writer_->text(text);
}

void StreamingInference::compute_block(Index row_count, const ComputeSlice& compute) {
    constexpr double nanoseconds_per_value = 5;
    const int thread_count = choose_thread_count(estimate_inference_nanoseconds(model_, row_count) +
                                                 nanoseconds_per_value * static_cast<double>(values_.size()));
    while (std::ssize(workers_) < thread_count) workers_.push_back(model_.worker());
    parallel_for(thread_count, row_count, 1, [&](IndexRange range, int thread_index) {
        if (range.size() == 0) return;
        compute(workers_[static_cast<std::size_t>(thread_index)],
                {values_, context_row_count_ + range.begin, range.begin, range.size(), row_count});
    });
}

Index StreamingInference::run(std::initializer_list<OutputBuffer> buffers, const ComputeSlice& compute,
                              const RowCallback& write) {
    Index written_count = 0;
    const Index context_size = model_.recipe().window - 1;
    const auto write_rows = [&](const io::Rows& rows, Index row_count) {
        for (const OutputBuffer& buffer : buffers)
            buffer.values.resize(static_cast<std::size_t>(row_count * buffer.width));
        compute_block(row_count, compute);
        for (Index row = 0; row < row_count; ++row) {
            ++written_count;
            if (key_column_ != KeyColumn::none)
                id_column_ ? copy_cell(rows, row, *id_column_) : writer_->number(written_count);
            write(rows, row);
            writer_->end_row();
        }
        const Index retained_count = std::min(written_count, context_size);
        values_.erase(values_.begin(),
                      values_.begin() + (context_row_count_ + row_count - retained_count) * schema_.size());
        context_row_count_ = retained_count;
    };

    RowQueue pending;
    TimeOrderChecker order(reader_);
    while (true) {
        const io::Rows* const rows = reader_.next();
        if (options_.on_block) options_.on_block();
        if (rows == nullptr) break;

        const auto cell_count = static_cast<std::size_t>(rows->size() * schema_.size());
        values_.resize(values_.size() + cell_count);
        match_.convert(*rows, std::span(values_).last(cell_count));
        if (context_size == 0) {
            write_rows(*rows, rows->size());
            continue;
        }
        order.add_rows(*rows);
        pending.push(*rows);
        // For a smaller batch, recomputing the overlapping windows would cost more than the new windows.
        if (const Index ready_count = pending.rows().size() - context_size; ready_count > context_size) {
            write_rows(pending.rows(), ready_count);
            pending.pop(ready_count);
        }
    }
    if (const Index remaining_count = pending.rows().size(); remaining_count > 0) {
        if (written_count + remaining_count <= context_size)
            reader_.fail("the series " + describe_window_shortfall(remaining_count, context_size + 1));
        write_rows(pending.rows(), remaining_count);
    }
    if (const std::string warning = order.check_order(schema_, &match_); !warning.empty() && options_.on_disorder)
        options_.on_disorder(warning);
    writer_->commit();
    return written_count;
}

}  // namespace xg::detail
