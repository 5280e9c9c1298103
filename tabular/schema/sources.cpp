#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/schema/sources.hpp>

#include <algorithm>

namespace xg::detail {
namespace {

std::vector<std::string> list_training_names(const train::Schema& schema) {
    std::vector<std::string> names;
    for (const train::Column& column : schema.columns) names.push_back(column.name);
    for (const train::LeftOut& column : schema.left_out) names.push_back(column.name);
    return names;
}

std::vector<Index> squeeze_shape(const Shape& shape) {
    std::vector<Index> sizes;
    std::ranges::copy_if(shape, std::back_inserter(sizes), [](Index size) { return size > 1; });
    return sizes;
}

}  // namespace

ColumnSources::ColumnSources(const train::Schema& schema, io::TableHead head, const io::TableReader* reader)
    : schema_(schema),
      head_(std::move(head)),
      reader_(reader),
      input_index_(head_.names),
      raw_name_index_(head_.raw_names),
      training_index_(list_training_names(schema)) {
    if (matches_by_name())
        match_names();
    else
        match_positions();
}

void ColumnSources::match_names() {
    std::vector<std::string> missing_names;
    for (const train::Column& column : schema_.columns) {
        if (const std::optional<Index> position = find_by_name(column.name))
            positions_.push_back(*position);
        else
            missing_names.push_back(column.name);
    }
    if (missing_names.empty()) return;

    std::vector<std::string> unknown_names;
    std::ranges::copy_if(head_.names, std::back_inserter(unknown_names),
                         [&](const std::string& name) { return training_index_[name].empty(); });
    const std::string message = missing_names.size() == 1
                                    ? "the column " + quote_name(missing_names.front()) + " is missing"
                                    : "the columns " + format_name_list(missing_names, 200) + " are missing";
    fail(unknown_names.empty() ? message : message + "; the model does not know " + format_name_list(unknown_names));
}

void ColumnSources::match_positions() {
    const std::vector<Index> actual_shape = squeeze_shape(head_.row_shape);
    const std::vector<Index> expected_shape = squeeze_shape(schema_.row_shape);
    if (actual_shape.size() > 1 && expected_shape.size() > 1 && actual_shape != expected_shape)
        fail(format_text("the file's images are {}, but the model's are {}", join_values(head_.row_shape, " x "),
                         join_values(schema_.row_shape, " x ")));
    if (width() != schema_.size() && width() != get_training_width()) {
        const std::string alternative =
            schema_.left_out.empty() ? "" : format_text(", or all {} of the training file", get_training_width());
        fail(format_text(
            "the input has {} column{}, but the model needs {}{}; columns are matched by position, since {} "
            "has no header",
            width(), width() == 1 ? "" : "s", schema_.size(), alternative,
            head_.has_header ? "the training file" : "this file"));
    }
    for (const train::Column& column : schema_.columns)
        positions_.push_back(width() == schema_.size() ? std::ssize(positions_) : column.position);
    if (std::ranges::any_of(positions_, [&](Index position) { return position < 0 || position >= width(); }))
        fail("the schema's positions exceed the training file's width");
}

std::optional<Index> ColumnSources::find_by_name(std::string_view name) const {
    std::vector<Index> found(input_index_[name].begin(), input_index_[name].end());
    // If the training file had both "t" and "T", require an exact match.
    if (training_index_[name].size() > 1)
        std::erase_if(found, [&](Index position) { return head_.names[static_cast<std::size_t>(position)] != name; });
    // The reader renames a second "a" to "a.1". Unless the training file had "a.1", that column is a duplicate match.
    for (const Index position : raw_name_index_[name]) {
        if (training_index_[head_.names[static_cast<std::size_t>(position)]].empty() &&
            !std::ranges::contains(found, position))
            found.push_back(position);
    }
    if (found.size() > 1)
        fail(format_text("columns {} and {} both match the name {}", found[0] + 1, found[1] + 1, quote_name(name)));
    return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<Index> ColumnSources::find(std::string_view name) const {
    if (name.empty()) return {};
    if (matches_by_name() || training_index_[name].empty()) return find_by_name(name);
    const Index training_column = training_index_[name].front();
    if (training_column < schema_.size()) return positions_[static_cast<std::size_t>(training_column)];
    if (width() != get_training_width()) return {};
    return schema_.left_out[static_cast<std::size_t>(training_column - schema_.size())].position;
}

void ColumnSources::fail(const std::string& message, std::optional<Index> line, std::optional<Index> column,
                         std::vector<OptionHint> options) const {
    if (reader_) reader_->fail(message, line, column, std::move(options));
    // `options` refers to `TableOptions`, which in-memory rows do not have.
    if (column)
        detail::fail("ColumnMatch", "column ", quote_name(head_.names[static_cast<std::size_t>(*column)]), ": ",
                     message);
    detail::fail("ColumnMatch", message);
}

}  // namespace xg::detail
