// A character-level tokenizer, and the bigram baseline for text_model.cpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <format>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace text {

/// A UTF-8 text file, with one token per code point.
struct Corpus {
    explicit Corpus(const std::string& path) {
        constexpr std::size_t min_character_count = 2000;
        constexpr std::size_t max_vocabulary_size = 20'000;
        constexpr std::size_t max_byte_count = 100'000'000;
        std::ifstream stream(path, std::ios::binary);
        if (!stream || std::filesystem::is_directory(path))
            throw_load_error(path, "the file does not exist or is not readable");
        std::unordered_map<std::string, int> token_ids;
        std::string character;
        std::size_t byte_count = 0;
        for (std::istreambuf_iterator<char> next(stream), end; next != end;) {
            if (++byte_count > max_byte_count)
                throw_load_error(path, std::format("the file is larger than {} bytes", max_byte_count));
            character += *next++;
            if (next != end && (*next & 0xC0) == 0x80) continue;  // 10xxxxxx is a continuation byte
            const auto [entry, is_new] = token_ids.try_emplace(character, static_cast<int>(vocabulary.size()));
            if (is_new) vocabulary.push_back(character);
            if (vocabulary.size() > max_vocabulary_size)
                throw_load_error(path,
                                 std::format("the file has more than {} distinct characters", max_vocabulary_size));
            tokens.push_back(entry->second);
            character.clear();
        }
        if (tokens.size() < min_character_count) {
            throw_load_error(path, std::format("the file has {} characters; at least {} are required", tokens.size(),
                                               min_character_count));
        }
    }

    std::vector<std::string> vocabulary;  ///< the UTF-8 bytes of each distinct character
    std::vector<int> tokens;              ///< the text, as indices into `vocabulary`

private:
    [[noreturn]] static void throw_load_error(const std::string& path, const std::string& reason) {
        throw std::runtime_error(std::format("cannot load '{}': {}", path, reason));
    }
};

/// Fits a bigram model to the tokens before `split_index`, and returns its bits per character on the remaining tokens.
/// Kneser-Ney smoothing subtracts `discount` from each observed bigram's count, and redistributes it in proportion to
/// each token's number of distinct predecessors.
inline double compute_bigram_bits_per_character(const Corpus& corpus, std::size_t split_index) {
    constexpr double discount = 0.75;
    struct TokenCounts {
        double context_count = 0;      ///< occurrences as the first token of a bigram
        double successor_count = 0;    ///< distinct tokens that follow this token
        double predecessor_count = 0;  ///< distinct tokens that precede this token
    };
    std::map<std::pair<int, int>, double> bigram_counts;
    for (std::size_t i = 1; i < split_index; ++i) ++bigram_counts[{corpus.tokens[i - 1], corpus.tokens[i]}];
    std::map<int, TokenCounts> token_counts;
    for (const auto& [bigram, count] : bigram_counts) {
        token_counts[bigram.first].context_count += count;
        ++token_counts[bigram.first].successor_count;
        ++token_counts[bigram.second].predecessor_count;
    }
    const auto continuation_total = static_cast<double>(bigram_counts.size() + corpus.vocabulary.size());
    double bits = 0;
    for (std::size_t i = split_index; i < corpus.tokens.size(); ++i) {
        const TokenCounts& previous = token_counts[corpus.tokens[i - 1]];
        const double continuation_probability =
            (token_counts[corpus.tokens[i]].predecessor_count + 1) / continuation_total;
        const double discounted_count =
            std::max(bigram_counts[{corpus.tokens[i - 1], corpus.tokens[i]}] - discount, 0.0);
        const double probability =
            previous.context_count == 0
                ? continuation_probability
                : (discounted_count + discount * previous.successor_count * continuation_probability) /
                      previous.context_count;
        bits -= std::log2(probability);
    }
    return bits / static_cast<double>(corpus.tokens.size() - split_index);
}

}  // namespace text
