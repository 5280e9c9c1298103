#pragma once

#include <xgrad/tabular/schema/names.hpp>

#include <cstring>

namespace xg::detail {

/// The distinct tokens of a column. Several tokens may belong to one category.
class Vocabulary {
public:
    struct Categories {
        /// The most frequent token of each category: numbers in ascending order, then text in order of its key.
        std::vector<std::string> names;
        /// The category index of each token id. Id 0 maps to NaN.
        std::vector<float> values;
    };

    /// Counts an occurrence of `token`, inserting it if it is new, and returns its id, from 1.
    std::uint32_t add(std::string_view token);
    /// Like `add`, but returns 0 for a new token and does not insert it.
    std::uint32_t count_if_present(std::string_view token);
    Index token_count() const { return std::ssize(tokens_); }
    /// The number of categories.
    Index size() const { return std::ssize(keys_); }
    Categories build_categories() const;

private:
    /// The exact bytes of a short token, or the hash of a long one.
    struct Digest {
        explicit Digest(std::string_view text);
        bool operator==(const Digest&) const = default;

        static constexpr std::size_t max_exact_bytes = 16;
        std::uint64_t front = 0;
        std::uint64_t back = 0;
        std::size_t size;
    };
    struct Token {
        Digest digest;
        Index occurrence_count;
        std::string text;
    };

    std::uint32_t& find_slot(const Digest& digest, std::string_view text);

    std::vector<Token> tokens_;
    /// An open-addressing table of token ids, with a power-of-two size and a low load factor, since every text cell is
    /// looked up.
    std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(1);
    /// The token ids of each category key.
    StringMap<std::vector<std::uint32_t>> keys_;
};

inline Vocabulary::Digest::Digest(std::string_view text) : size(text.size()) {
    const auto load_bytes = [&](std::size_t offset, std::size_t count) {
        std::uint32_t bytes = 0;
        std::memcpy(&bytes, text.data() + offset, count);
        return std::uint64_t{bytes};
    };
    // The reads overlap, so that few branches depend on the size.
    if (size > max_exact_bytes) {
        front = StringHash()(text);
    } else if (size >= 4) {
        const std::size_t inset = size / 8 * 4;
        front = load_bytes(0, 4) << 32 | load_bytes(inset, 4);
        back = load_bytes(size - 4, 4) << 32 | load_bytes(size - 4 - inset, 4);
    } else if (size > 0) {
        front = load_bytes(0, 1) << 16 | load_bytes(size / 2, 1) << 8 | load_bytes(size - 1, 1);
    }
}

/// Returns the slot with the id of `text`, or the empty slot where that id belongs.
inline std::uint32_t& Vocabulary::find_slot(const Digest& digest, std::string_view text) {
    constexpr std::uint64_t multiplier = 0x9E37'79B9'7F4A'7C15U;
    const std::uint64_t mixed = (digest.front + digest.size) * multiplier ^ digest.back;
    for (std::size_t offset = (mixed ^ mixed >> 32) * multiplier >> 40;; ++offset) {
        std::uint32_t& slot = slots_[offset & (slots_.size() - 1)];
        if (slot == 0) return slot;
        const Token& known = tokens_[slot - 1];
        if (known.digest == digest && (digest.size <= Digest::max_exact_bytes || known.text == text)) return slot;
    }
}

inline std::uint32_t Vocabulary::count_if_present(std::string_view token) {
    const std::uint32_t token_id = find_slot(Digest(token), token);
    if (token_id != 0) ++tokens_[token_id - 1].occurrence_count;
    return token_id;
}

}  // namespace xg::detail
