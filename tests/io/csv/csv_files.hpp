#pragma once

#include "support/temporary_directory.hpp"

#include <xgrad/io/table/table.hpp>

#include <charconv>

/// A fixture that reads text as a table.
struct CsvFiles : TemporaryDirectory {
    /// Formats the header, if any, and the rows, as in "[a b] 1.5 <text> / _ 2", where _ is a missing value.
    std::string read(std::string_view text, const xg::io::TableOptions& options = {}) const {
        xg::io::TableReader reader(write_file(text, "data.csv"), options);
        std::string summary;
        if (reader.head().has_header) {
            for (const std::string& name : reader.head().names) summary += (summary.empty() ? "[" : " ") + name;
            summary += "]";
        }
        const char* separator = summary.empty() ? "" : " ";
        while (const xg::io::Rows* rows = reader.next()) {
            for (xg::Index row = 0; row < rows->size(); ++row, separator = " / ") {
                for (xg::Index column = 0; column < rows->columns; ++column, separator = " ") {
                    summary += separator + format_cell(*rows, row, column);
                }
            }
        }
        CHECK(reader.next() == nullptr);
        return summary;
    }

    void check_rejects(std::string_view text, const char* fragment, const xg::io::TableOptions& options = {}) const {
        CAPTURE(text.substr(0, 100));
        CHECK_THROWS_WITH_AS(read(text, options), doctest::Contains(fragment), xg::Error);
    }

    static std::string format_cell(double number) {
        char digits[400];
        return {digits, std::to_chars(digits, std::end(digits), number, std::chars_format::fixed).ptr};
    }

    static std::string format_cell(const xg::io::Rows& rows, xg::Index row, xg::Index column) {
        if (rows.is_missing(row, column)) return "_";
        const double number = rows.number(row, column);
        return std::isnan(number) ? "<" + std::string(rows.text(row, column)) + ">" : format_cell(number);
    }

    static std::string repeat(std::string_view text, int count) {
        std::string all;
        for (int i = 0; i < count; ++i) all += text;
        return all;
    }
};
