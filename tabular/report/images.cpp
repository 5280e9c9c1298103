#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/image/png.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/image_network.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/sections.hpp>

#include <xtl/xbase64.hpp>

namespace xg::train::report {
namespace {

constexpr Index median_image_count = 6;
constexpr Index top_image_count = 12;
constexpr Index max_image_side = 96;

/// Whether an axis of this size can be the channels: grayscale or RGB, with or without alpha.
bool is_channel_count(Index size) { return size <= 4; }

/// Returns a row as an image (1 or 3, height, width), subsampled to at most `max_image_side` per side.
Tensor make_thumbnail(const Tensor& row, const Shape& shape) {
    Tensor image = reshape(row, shape);
    if (shape.size() == 2) image = unsqueeze(image, 0);
    if (detail::has_channels_last(shape)) image = permute(image, {2, 0, 1});
    image = narrow(image, 0, 0, image.size(0) >= 3 ? 3 : 1);
    const Index stride = (std::max(image.size(1), image.size(2)) - 1) / max_image_side + 1;
    for (const Index axis : {1, 2}) image = index_select(image, axis, arange(0, image.size(axis), stride));
    return image;
}

/// Maps originals and reconstructions (2, rows, columns) to intensities in [0, 1]. A missing pixel is 0.5.
Tensor to_intensities(const Schema& schema, Tensor values) {
    if (!schema.shares_scale) {
        std::vector<double> centers;
        std::vector<double> scales;
        for (const Column& column : schema.columns) {
            centers.push_back(column.center);
            scales.push_back(column.kind == Column::Kind::number ? column.scale : 0);
        }
        values = values * tensor(scales) + tensor(centers);
        const Tensor originals = select(values, 0, 0);
        const Tensor min_value = amin(where(isnan(originals), HUGE_VAL, originals));
        values = (values - min_value) / (amax(where(isnan(originals), -HUGE_VAL, originals)) - min_value);
    }
    return where(isnan(values), 0.5, values);
}

std::string render_image_pairs(const ScoredTable& scored, const std::vector<Index>& rows) {
    const Schema& schema = scored.table.schema;
    const Tensor originals = index_select(scored.table.values, 0, tensor(rows));
    const Tensor pixels = to_intensities(schema, stack({originals, scored.reconstruct_rows(rows)}));
    std::string figures;
    for (Index i = 0; const Index row : rows) {
        const Tensor pair = select(pixels, 1, i++);
        const auto render_image = [&](Index index, std::string_view alt_text) {
            const std::string png = io::to_png(make_thumbnail(select(pair, 0, index), schema.row_shape));
            return format_text(R"(<img alt="{}" src="data:image/png;base64,{}">)", alt_text, xtl::base64encode(png));
        };
        figures += format_text("<figure>{}{}<figcaption>{}</figcaption></figure>\n", render_image(0, "original"),
                               render_image(1, "reconstruction"), scored.render_caption(row));
    }
    return "<div class=\"images\">\n" + figures + "</div>\n";
}

}  // namespace

bool has_image_rows(const Schema& schema) {
    const Shape& shape = schema.row_shape;
    const bool has_channels = shape.size() == 3 && (is_channel_count(shape[0]) || is_channel_count(shape[2]));
    return (shape.size() == 2 || has_channels) && shape.numel() == schema.size();
}

std::string render_images_card(const ScoredTable& scored) {
    return render_card(format_text("Reconstructions of {}s", scored.row_noun),
                       "Each pair has the original on the left and its reconstruction on the right.",
                       format_text("<h3>Median scores</h3>\n{}<h3>Highest scores</h3>\n{}",
                                   render_image_pairs(scored, scored.get_median_rows(median_image_count)),
                                   render_image_pairs(scored, scored.get_top_rows(top_image_count))));
}

}  // namespace xg::train::report
