// Multithreaded inference on all rows of a tensor.
#include <xgrad/autodiff/backend/parallel_for.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/model/model_impl.hpp>
#include <xgrad/tabular/model/windows.hpp>

namespace xg::train {
namespace {

/// Partitions the rows in `range`, by default all, among threads, and calls `run(worker, values, output, first_row)`
/// for each partition. Returns the outputs, of shape (rows, output_width).
Tensor run_inference(std::string_view function_name, const TableModel& model, const Tensor& values, Index output_width,
                     const auto& run, std::optional<detail::IndexRange> range = {}) {
    const Index column_count = model.schema().size();
    if (values.dim() != 2 || values.size(1) != column_count)
        detail::fail(function_name, "values must have shape (rows, ", column_count, "), not ", values.shape());
    const Index begin = range ? range->begin : 0;
    const Index row_count = range ? range->size() : values.size(0);
    if (row_count > 0) detail::check_series_length(function_name, "the series", values.size(0), model.recipe().window);
    const Elements<float> cells(values);

    const int thread_count = detail::choose_thread_count(detail::estimate_inference_nanoseconds(model, row_count));
    std::vector<TableModel::Worker> workers;
    for (int thread = 0; thread < thread_count; ++thread) workers.push_back(model.worker());

    return generate<float>({row_count, output_width}, [&](std::span<float> output) {
        detail::parallel_for(
            thread_count, row_count, TableModel::Impl::block_size, [&](detail::IndexRange partition, int thread_index) {
                const auto [first_row, end_row] = partition;
                run(workers[static_cast<std::size_t>(thread_index)], std::span(cells.data(), cells.size()),
                    std::span(output.data() + first_row * output_width, output.data() + end_row * output_width),
                    begin + first_row);
            });
    });
}

}  // namespace

Tensor scores(const TableModel& model, const Tensor& values) {
    const auto score = [](TableModel::Worker& worker, auto input, auto output, Index first_row) {
        worker.score(input, output, {}, first_row);
    };
    return flatten(run_inference("scores", model, values, 1, score));
}

Tensor codes(const TableModel& model, const Tensor& values) {
    return run_inference("codes", model, values, *model.recipe().latent, std::mem_fn(&TableModel::Worker::encode));
}

Tensor reconstructions(const TableModel& model, const Tensor& values) {
    return run_inference("reconstructions", model, values, model.schema().size(),
                         std::mem_fn(&TableModel::Worker::reconstruct));
}

double reconstruction_error(const TableModel& model, const Tensor& values) {
    const Index chunk_size = std::max<Index>(1'000'000 / model.schema().size(), 2 * TableModel::Impl::block_size);
    const Index context_size = model.recipe().window - 1;
    Index processed_count = 0;
    return detail::compute_mean_squared_error(
        model.schema(), values, chunk_size + 4 * context_size, [&](const Tensor& chunk) {
            const Index left_context_size = std::min(context_size, processed_count);
            const Index start = std::exchange(processed_count, processed_count + chunk.size(0)) - left_context_size;
            const Tensor chunk_with_context =
                narrow(values, 0, start, std::min(processed_count + context_size, values.size(0)) - start);
            return run_inference("reconstruction_error", model, chunk_with_context, model.schema().size(),
                                 std::mem_fn(&TableModel::Worker::reconstruct),
                                 detail::IndexRange{left_context_size, left_context_size + chunk.size(0)});
        });
}

}  // namespace xg::train
