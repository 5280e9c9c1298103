#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/roles.hpp>

namespace xg::detail {
namespace {

/// Returns the columns whose name equals `name`, or else those that match it after normalization, or else the column
/// with that number.
std::vector<Index> resolve_column_name(const std::string& name, const std::vector<std::string>& names,
                                       const NameIndex& index) {
    const std::span<const Index> matches = index[name];
    std::vector<Index> found;
    std::ranges::copy_if(matches, std::back_inserter(found),
                         [&](Index i) { return names[static_cast<std::size_t>(i)] == name; });
    if (found.empty()) found.assign(matches.begin(), matches.end());
    if (const auto numbered_index = parse_column_number(name, std::ssize(names)); found.empty() && numbered_index)
        found.push_back(*numbered_index);
    return found;
}

}  // namespace

std::string_view get_option_name(ColumnRole role) {
    constexpr std::array<std::string_view, 6> names{"", "numbers", "categories", "ignore", "id", "label"};
    return names.at(static_cast<std::size_t>(role));
}

std::vector<ColumnRole> resolve_column_roles(const io::TableReader& reader, const train::LoadTableOptions& options) {
    const std::vector<std::string>& names = reader.head().names;
    const NameIndex index(names);
    std::vector roles(names.size(), ColumnRole::automatic);

    const auto make_hint = [](ColumnRole role, const char* condition) {
        return OptionHint{std::string(get_option_name(role)), "", condition};
    };
    const auto assign_role = [&](const std::string& name, ColumnRole role) {
        const std::vector<Index> columns = resolve_column_name(name, names, index);
        if (columns.empty()) {
            const std::string suggestion =
                reader.head().has_header
                    ? suggest_name(name, names)
                    : format_text("the file has no header, so its columns are 1 to {}", names.size());
            reader.fail(format_text("there is no column {}; {}", quote_name(name), suggestion), {}, {},
                        {make_hint(role, "to an existing column")});
        }
        if (columns.size() > 1 && (role == ColumnRole::id || role == ColumnRole::label))
            reader.fail(format_text("columns {} and {} both match the name {}", columns[0] + 1, columns[1] + 1,
                                    quote_name(name)),
                        {}, {}, {make_hint(role, "to the column's number")});
        for (const Index column : columns) {
            const auto i = static_cast<std::size_t>(column);
            // The id and label columns are already excluded.
            if (role == ColumnRole::ignored && (roles[i] == ColumnRole::id || roles[i] == ColumnRole::label)) continue;
            if (roles[i] != ColumnRole::automatic && roles[i] != role)
                reader.fail("two options assign conflicting roles to this column", {}, column,
                            {make_hint(roles[i], "without the column"), make_hint(role, "without it")});
            roles[i] = role;
        }
    };
    if (!options.id.empty()) assign_role(options.id, ColumnRole::id);
    if (!options.label.empty()) assign_role(options.label, ColumnRole::label);
    for (const std::string& name : options.ignore) assign_role(name, ColumnRole::ignored);
    for (const std::string& name : options.categories) assign_role(name, ColumnRole::categories);
    for (const std::string& name : options.numbers) assign_role(name, ColumnRole::numbers);
    return roles;
}

}  // namespace xg::detail
