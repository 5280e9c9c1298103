#include <xgrad/tabular/model/row_queue.hpp>

#include <algorithm>
#include <utility>

namespace xg::detail {

void RowQueue::push(const io::Rows& block) {
    std::string& storage = blocks_.emplace_back(TextBlock{{}, block.size()}).text;
    for (const std::string_view text : block.texts) storage += text;
    for (const auto& [cell_index, token] : block.missing_tokens) storage += token;
    const char* next = storage.data();
    const auto get_next_copy = [&](std::string_view text) {
        return std::string_view(std::exchange(next, next + text.size()), text.size());
    };

    const std::size_t cell_offset = rows_.texts.size();
    for (const std::string_view text : block.texts) rows_.texts.push_back(get_next_copy(text));
    for (const auto& [cell_index, token] : block.missing_tokens)
        rows_.missing_tokens.emplace_back(cell_offset + cell_index, get_next_copy(token));
    rows_.columns = block.columns;
    rows_.numbers.insert(rows_.numbers.end(), block.numbers.begin(), block.numbers.end());
    rows_.lines.insert(rows_.lines.end(), block.lines.begin(), block.lines.end());
}

void RowQueue::pop(Index row_count) {
    const auto erase_front = [](auto& elements, Index size) {
        elements.erase(elements.begin(), elements.begin() + std::min(size, std::ssize(elements)));
    };
    const Index cell_count = row_count * rows_.columns;
    erase_front(rows_.numbers, cell_count);
    erase_front(rows_.texts, cell_count);
    erase_front(rows_.lines, row_count);
    std::erase_if(rows_.missing_tokens, [&](const auto& entry) { return std::cmp_less(entry.first, cell_count); });
    for (auto& [cell_index, token] : rows_.missing_tokens) cell_index -= static_cast<std::size_t>(cell_count);

    for (; !blocks_.empty() && blocks_.front().row_count <= row_count; blocks_.pop_front())
        row_count -= blocks_.front().row_count;
    if (!blocks_.empty()) blocks_.front().row_count -= row_count;
}

}  // namespace xg::detail
