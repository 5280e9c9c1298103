// A Recipe as JSON, for model files and checkpoints.
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/tabular/model/recipe_fields.hpp>
#include <xgrad/tabular/model/training.hpp>

#include <nlohmann/json.hpp>

namespace xg::train {
namespace {

using RecipeJson = nlohmann::ordered_json;

/// Returns the value that a stored recipe without the field `name` means, or null if the field is required. Each value
/// disables its feature. The values are part of the file formats and never change; a new field adds the value that
/// preserves the earlier behavior.
RecipeJson get_legacy_default(const char* name) {
    static const RecipeJson defaults = RecipeJson::parse(R"({
        "window": 1, "conv": false, "channels": [], "center": 0, "tied": false, "variational": false, "beta": 1,
        "noise": 0, "masking": 0, "dropout": 0, "sparsity": 0, "sparsity_target": 0, "contraction": 0, "trim": 0,
        "weight_decay": 0, "momentum": 0, "clip": 0, "patience": 0, "precision": "f32"})");
    return defaults.value(name, RecipeJson());
}

template <class T>
RecipeJson field_to_json(const T& field) {
    if constexpr (detail::OptionalField<T>) {
        return field ? field_to_json(*field) : RecipeJson();
    } else if constexpr (std::is_enum_v<T>) {
        return get_enum_name(field);
    } else {
        return field;
    }
}

template <class T>
void read_field(std::string_view name, const RecipeJson& json, T& field) {
    if constexpr (detail::OptionalField<T>) {
        read_field(name, json, field.emplace());
    } else if constexpr (detail::ListField<T>) {
        for (const RecipeJson& element : json.get_ref<const RecipeJson::array_t&>())
            read_field(name, element, field.emplace_back());
    } else if constexpr (std::is_enum_v<T>) {
        const std::span names = get_enum_names(field);
        const auto found = std::ranges::find(names, json.get<std::string>());
        if (found == names.end()) detail::fail("recipe", name, " has the unknown value ", json.dump());
        field = static_cast<T>(found - names.begin());
    } else {
        if (std::is_integral_v<T> && json.is_number_float())
            detail::fail("recipe", name, " must be an integer, not ", json.dump());
        json.get_to(field);
    }
}

}  // namespace

std::string to_json(const Recipe& recipe) {
    RecipeJson json;
    detail::for_each_recipe_field(
        recipe, [&](const char* name, const auto& field, detail::OptionRange) { json[name] = field_to_json(field); });
    return json.dump();
}

Recipe recipe_from_json(std::string_view json) try {
    // Parsing an ordered_json takes quadratic time in the number of keys.
    constexpr std::size_t max_bytes = 1 << 16;
    constexpr int max_depth = 2;
    if (json.size() > max_bytes)
        detail::fail("recipe", "the JSON has ", json.size(), " bytes; the limit is ", max_bytes);
    RecipeJson remaining = RecipeJson::parse(json, [&](int depth, auto&&...) {
        if (depth > max_depth) detail::fail("recipe", "the JSON is nested more than ", max_depth, " levels deep");
        return true;
    });
    Recipe recipe;
    detail::for_each_recipe_field(recipe, [&](const char* name, auto& field, detail::OptionRange) {
        const RecipeJson value = remaining.value(name, get_legacy_default(name));
        if (value.is_null()) detail::fail("recipe", name, " is missing");
        read_field(name, value, field);
        remaining.erase(name);
    });
    if (!remaining.empty()) detail::fail("recipe", "unknown field ", detail::quote_name(remaining.begin().key()));
    check(recipe);
    return recipe;
} catch (const RecipeJson::exception& error) {
    detail::fail("recipe", error.what());
}

}  // namespace xg::train

std::map<std::string, std::string> xg::detail::make_checkpoint_tags(const train::Recipe& recipe) {
    std::map<std::string, std::string> tags;
    for_each_recipe_field(recipe, [&](const char* name, const auto& field, OptionRange) {
        const train::RecipeJson value = train::field_to_json(field);
        if (value != train::get_legacy_default(name)) tags[name] = value.dump();
    });
    return tags;
}
