#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/model/model_impl.hpp>
#include <xgrad/tabular/model/windows.hpp>

#include <numeric>

namespace xg::train {

/// Runs the frozen functions on fixed-size blocks of windows. With `recipe.window == 1`, a window is one row. A window
/// is identified by the index of its first row.
class TableModel::Worker::BlockRunner {
public:
    explicit BlockRunner(std::shared_ptr<const Impl> model)
        : model_(std::move(model)),
          feature_map_(model_->feature_map),
          window_(static_cast<std::size_t>(model_->recipe.window)),
          feature_count_(static_cast<std::size_t>(feature_map_.size())),
          column_count_(model_->schema.columns.size()),
          latent_size_(static_cast<std::size_t>(*model_->recipe.latent)),
          input_size_(window_ * feature_count_),
          encode_(model_->encode.runner()),
          decode_(model_->decode.runner()),
          reconstruct_ensemble_(model_->reconstruct_ensemble.runner()),
          features_(block_size * input_size_),
          imputed_features_(features_.size()),
          latents_(block_size * latent_size_),
          outputs_(static_cast<std::size_t>(*model_->recipe.members), features_),
          errors_(input_size_),
          contributions_(column_count_),
          averager_(window_, feature_count_) {
        for (std::vector<float>& output : outputs_) output_buffers_.emplace_back(output);
        for (std::size_t member = 0; member < outputs_.size(); ++member) {
            for (std::size_t row = 0; row < window_; ++row)
                feature_map_.append_per_feature(&model_->error_weights[member * column_count_], error_weights_);
        }
    }

    void score(std::span<const float> values, std::span<float> scores, std::span<float> contributions,
               std::optional<Index> first_row) {
        const RowRange rows = get_row_range("score", values, column_count_, scores, 1, first_row);
        if (!contributions.empty() && contributions.size() != scores.size() * column_count_) {
            detail::fail("score", "contributions must have ", scores.size() * column_count_, " elements for ",
                         scores.size(), " rows, not ", contributions.size());
        }
        average_over_windows(
            values, rows, [&](std::size_t /*window_index*/) { return errors_.data(); },
            [&](std::size_t row, const float* errors) {
                const std::size_t output_row = row - rows.begin;
                scores[output_row] = score_row(errors, &values[row * column_count_]);
                if (!contributions.empty())
                    std::ranges::copy(contributions_, &contributions[output_row * column_count_]);
            });
    }

    void encode(std::span<const float> values, std::span<float> latents, std::optional<Index> first_row) {
        const RowRange rows = get_row_range("encode", values, column_count_, latents, latent_size_, first_row);
        for_each_block(rows, [&](std::size_t begin, std::size_t row_count) {
            const std::size_t first_window = get_first_window(begin);
            const std::size_t window_count = get_first_window(begin + row_count - 1) + 1 - first_window;
            encode_.run(prepare_inputs(values, first_window, window_count), latents_);
            for (std::size_t row = begin; row < begin + row_count; ++row) {
                std::copy_n(&latents_[(get_first_window(row) - first_window) * latent_size_], latent_size_,
                            &latents[(row - rows.begin) * latent_size_]);
            }
        });
    }

    void decode(std::span<const float> latents, std::span<float> values) {
        detail::check_can_decode(model_->recipe.window);
        const RowRange rows = get_row_range("decode", latents, latent_size_, values, column_count_, {});
        for_each_block(rows, [&](std::size_t begin, std::size_t row_count) {
            std::copy_n(&latents[begin * latent_size_], row_count * latent_size_, latents_.begin());
            decode_block(values.subspan(begin * column_count_, row_count * column_count_));
        });
    }

    void reconstruct(std::span<const float> values, std::span<float> output, std::optional<Index> first_row) {
        const RowRange rows = get_row_range("reconstruct", values, column_count_, output, column_count_, first_row);
        const auto get_output_rows = [&](std::size_t begin, std::size_t row_count) {
            return output.subspan((begin - rows.begin) * column_count_, row_count * column_count_);
        };
        if (window_ > 1) {
            return average_over_windows(
                values, rows, [&](std::size_t window_index) { return &outputs_.front()[window_index * input_size_]; },
                [&](std::size_t row, const float* features) {
                    feature_map_.collapse(features, get_output_rows(row, 1));
                });
        }
        for_each_block(rows, [&](std::size_t begin, std::size_t row_count) {
            encode_.run(prepare_inputs(values, begin, row_count), latents_);
            decode_block(get_output_rows(begin, row_count));
        });
    }

private:
    static constexpr auto block_size = static_cast<std::size_t>(Impl::block_size);
    /// With more iterations, a missing value that the other columns constrain weakly would drift.
    static constexpr int imputation_iteration_count = 2;

    /// The half-open range [begin, end).
    struct RowRange {
        std::size_t begin;
        std::size_t end;
    };

    /// Validates the spans' sizes, and returns the rows of `input` whose results go to `output`.
    RowRange get_row_range(std::string_view function_name, std::span<const float> input, std::size_t input_width,
                           std::span<const float> output, std::size_t output_width,
                           std::optional<Index> first_row) const {
        const std::size_t input_row_count = input.size() / input_width;
        const std::size_t output_row_count = first_row ? output.size() / output_width : input_row_count;
        if (input.size() != input_row_count * input_width || output.size() != output_row_count * output_width) {
            detail::fail(function_name, "expected ", input_width, " input and ", output_width,
                         " output elements per row, but the spans have ", input.size(), " and ", output.size());
        }
        const auto begin = static_cast<std::size_t>(first_row.value_or(0));
        if (begin > input_row_count || output_row_count > input_row_count - begin) {
            detail::fail(function_name, output_row_count, " rows from first_row = ", first_row.value_or(0),
                         " are out of range for an input of ", input_row_count, " rows");
        }
        if (output_row_count > 0) {
            detail::check_series_length(function_name, "the series", static_cast<Index>(input_row_count),
                                        model_->recipe.window);
        }
        return {begin, begin + output_row_count};
    }

    static void for_each_block(RowRange rows, const auto& process_block) {
        for (std::size_t begin = rows.begin; begin < rows.end; begin += block_size)
            process_block(begin, std::min(block_size, rows.end - begin));
    }

    /// Returns the first window that contains `row`.
    std::size_t get_first_window(std::size_t row) const { return row - std::min(row, window_ - 1); }

    /// Runs the ensemble on every window that overlaps `rows`. `get_window_data(index in the block)` points to one
    /// float per feature of that window, and `emit_row(row, data)` receives each row's weighted mean of those floats.
    void average_over_windows(std::span<const float> values, RowRange rows, const auto& get_window_data,
                              const auto& emit_row) {
        if (rows.begin == rows.end) return;
        const RowRange windows{get_first_window(rows.begin),
                               std::min(rows.end, values.size() / column_count_ - window_ + 1)};
        const auto finish_row = [&](std::size_t row) {
            const float* mean = averager_.pop_row(row).data();
            if (row >= rows.begin) emit_row(row, mean);
        };
        averager_.clear();
        for_each_block(windows, [&](std::size_t first_window, std::size_t window_count) {
            const Runner::Input input = prepare_inputs(values, first_window, window_count);
            reconstruct_ensemble_.run_all({&input, 1}, output_buffers_);
            for (std::size_t i = 0; i < window_count; ++i) {
                compute_errors(i);
                if (window_ == 1) {
                    emit_row(first_window + i, get_window_data(i));
                    continue;
                }
                averager_.add(first_window + i, {get_window_data(i), input_size_}, compute_window_weight(i));
                finish_row(first_window + i);
            }
        });
        for (std::size_t row = windows.end; row < rows.end; ++row) finish_row(row);
    }

    /// Returns a block's features, with missing values imputed. Each starts at 0, or in a series at the linear
    /// interpolation of its neighbors, and is then iteratively replaced by the model's reconstruction.
    const std::vector<float>& prepare_inputs(std::span<const float> values, std::size_t first_window,
                                             std::size_t window_count) {
        for (std::size_t i = 0; i < window_count; ++i) {
            feature_map_.expand(values.subspan((first_window + i) * column_count_, window_ * column_count_),
                                &features_[i * input_size_]);
        }
        const std::size_t element_count = window_count * input_size_;
        unsigned has_missing = 0;
        for (std::size_t i = 0; i < element_count; ++i) has_missing |= static_cast<unsigned>(std::isnan(features_[i]));
        if (has_missing == 0) return features_;

        std::vector<float>& estimates = outputs_.front();
        if (window_ == 1) {
            std::ranges::fill(estimates, 0.0F);
        } else {
            std::ranges::copy(features_, estimates.begin());
            for (std::size_t i = 0; i < window_count; ++i)
                detail::interpolate_missing({&estimates[i * input_size_], input_size_}, feature_count_);
        }
        for (int iteration = 0;; ++iteration) {
            std::transform(features_.data(), features_.data() + element_count, estimates.data(),
                           imputed_features_.data(), [](float feature, float estimate) {
                               return std::isnan(feature) ? detail::FeatureMap::clamp_value(estimate) : feature;
                           });
            if (iteration == imputation_iteration_count) return imputed_features_;
            encode_.run(imputed_features_, latents_);
            decode_.run(latents_, estimates);
        }
    }

    /// Decodes `latents_` into `values`.
    void decode_block(std::span<float> values) {
        decode_.run(latents_, outputs_.front());
        feature_map_.collapse(outputs_.front().data(), values);
    }

    /// Sets `errors_` to the weighted squared error of each feature of one window, summed over the ensemble.
    void compute_errors(std::size_t window_index) {
        const std::size_t size = input_size_;
        const float* targets = &features_[window_index * size];
        const float* weights = error_weights_.data();
        float* errors = errors_.data();
        std::ranges::fill(errors_, 0.0F);
        for (const std::vector<float>& output : outputs_) {
            const float* predictions = &output[window_index * size];
            for (std::size_t i = 0; i < size; ++i)
                errors[i] += (predictions[i] - targets[i]) * (predictions[i] - targets[i]) * weights[i];
            weights += size;
        }
        for (std::size_t i = 0; i < size; ++i) errors[i] = std::isnan(targets[i]) ? 0 : errors[i];
    }

    /// Returns a window's weight in its rows' means, which falls with its error. An anomaly degrades the reconstruction
    /// of its entire window, so an adjacent normal row is scored mainly by its windows without the anomaly. The
    /// anomalous row has no such window.
    double compute_window_weight(std::size_t window_index) const {
        const std::span features(&features_[window_index * input_size_], input_size_);
        const auto observed_count =
            static_cast<double>(1 + std::ranges::count_if(features, [](float x) { return !std::isnan(x); }));
        const double mean_error =
            std::reduce(errors_.begin(), errors_.end()) / (observed_count * static_cast<double>(outputs_.size()));
        return observed_count / ((1 + mean_error) * (1 + mean_error));
    }

    /// Returns a row's score from its per-feature `errors`, and sets `contributions_` to the per-column terms.
    float score_row(const float* errors, const float* values) {
        feature_map_.sum_by_column(errors, contributions_.data());
        const auto term_count =
            static_cast<float>(std::max<Index>(feature_map_.count_observed(values), 1) * std::ssize(outputs_));
        for (float& contribution : contributions_) contribution /= term_count;
        feature_map_.penalize_unseen(values, contributions_.data(), model_->unseen_penalty);
        return std::reduce(contributions_.begin(), contributions_.end());
    }

    std::shared_ptr<const Impl> model_;
    const detail::FeatureMap& feature_map_;
    std::size_t window_;
    std::size_t feature_count_;  ///< per row
    std::size_t column_count_;
    std::size_t latent_size_;
    std::size_t input_size_;  ///< features per window
    Runner encode_;
    Runner decode_;
    Runner reconstruct_ensemble_;
    std::vector<float> features_;              ///< (block, window, features); NaN where missing
    std::vector<float> imputed_features_;      ///< (block, window, features)
    std::vector<float> latents_;               ///< (block, latent)
    std::vector<std::vector<float>> outputs_;  ///< (block, window, features) for each ensemble member
    std::vector<Runner::Output> output_buffers_;
    std::vector<float> error_weights_;  ///< (members, window, features)
    std::vector<float> errors_;         ///< (window, features)
    std::vector<float> contributions_;  ///< (columns)
    detail::OverlapAverager averager_;
};

TableModel::Worker::Worker(std::shared_ptr<const Impl> model)
    : runner_(std::make_unique<BlockRunner>(std::move(model))) {}
TableModel::Worker::Worker(Worker&& other) noexcept = default;
TableModel::Worker& TableModel::Worker::operator=(Worker&& other) noexcept = default;
TableModel::Worker::~Worker() = default;

void TableModel::Worker::score(std::span<const float> values, std::span<float> scores, std::span<float> contributions,
                               std::optional<Index> first_row) {
    runner_->score(values, scores, contributions, first_row);
}

void TableModel::Worker::encode(std::span<const float> values, std::span<float> latents,
                                std::optional<Index> first_row) {
    runner_->encode(values, latents, first_row);
}

void TableModel::Worker::decode(std::span<const float> latents, std::span<float> values) {
    runner_->decode(latents, values);
}

void TableModel::Worker::reconstruct(std::span<const float> values, std::span<float> reconstructed,
                                     std::optional<Index> first_row) {
    runner_->reconstruct(values, reconstructed, first_row);
}

}  // namespace xg::train
