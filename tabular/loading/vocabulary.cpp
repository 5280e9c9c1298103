#include <xgrad/tabular/loading/vocabulary.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>

#include <map>

namespace xg::detail {

std::uint32_t Vocabulary::add(std::string_view token) {
    if (const std::uint32_t token_id = count_if_present(token)) return token_id;
    tokens_.push_back({Digest(token), 1, std::string(token)});
    const auto new_id = static_cast<std::uint32_t>(tokens_.size());
    keys_[make_category_key(token)].push_back(new_id);

    const std::size_t slot_count = 8 * std::bit_ceil(tokens_.size());
    const bool grows = slot_count > slots_.size();
    if (grows) slots_.assign(slot_count, 0);
    for (std::uint32_t token_id = grows ? 1 : new_id; token_id <= new_id; ++token_id)
        find_slot(tokens_[token_id - 1].digest, tokens_[token_id - 1].text) = token_id;
    return new_id;
}

Vocabulary::Categories Vocabulary::build_categories() const {
    std::map<std::pair<double, std::string_view>, const std::vector<std::uint32_t>*> ordered;
    for (const auto& [key, token_ids] : keys_) {
        const double key_value = io::parse_cell(key).number;
        ordered[{std::isnan(key_value) ? std::numeric_limits<double>::infinity() : key_value, key}] = &token_ids;
    }
    const auto get_rank = [&](std::uint32_t token_id) {
        const Token& token = tokens_[token_id - 1];
        return std::pair(-token.occurrence_count, std::string_view(token.text));
    };
    Categories categories{{}, std::vector(tokens_.size() + 1, missing_value)};
    for (const auto& [order, token_ids] : ordered) {
        for (const std::uint32_t token_id : *token_ids)
            categories.values[token_id] = static_cast<float>(categories.names.size());
        categories.names.push_back(tokens_[std::ranges::min(*token_ids, {}, get_rank) - 1].text);
    }
    return categories;
}

}  // namespace xg::detail
