#include <xgrad/tabular/schema/cell_value.hpp>

namespace xg::train {

float Column::encode_number(double number) const {
    const double offset = origin.value_or(center);
    const float unscaled = detail::to_unscaled(number, offset);
    return kind == Kind::constant ? detail::encode_constant(unscaled, center - offset)
                                  : detail::scale_number(unscaled, center - offset, scale);
}

double Column::number_of(float value) const {
    if (kind == Kind::number) return center + value * scale;
    if (kind == Kind::category) return io::parse_cell(category_of(value)).number;
    return std::isnan(value) || value == unseen ? detail::missing_value : center;
}

std::string_view Column::category_of(float value) const {
    if (!(value >= 0 && value < static_cast<float>(categories.size()))) return {};
    return categories[static_cast<std::size_t>(value)];
}

}  // namespace xg::train
