#pragma once

#include <xgrad/autodiff/ir/shape.hpp>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace xg::io {

/// Tag that selects JSON Lines output: one object per row.
inline constexpr struct JsonLines {
} json_lines;

/// Writes a table cell by cell, in constant memory. The extension selects the format: .npy, .tsv, or otherwise CSV. The
/// extension of another known format, such as .xlsx or .gz, is an error. `commit` creates the file atomically.
class TableWriter {
public:
    /// "-" is standard output. For npy, rows have the shape `row_shape`, by default (columns), and the elements are f64
    /// if `wide` is set and f32 otherwise.
    TableWriter(const std::filesystem::path& path, const std::vector<std::string>& names, const Shape& row_shape = {},
                bool wide = false);
    /// `names` are the objects' keys. Non-finite numbers are written as null.
    TableWriter(JsonLines, const std::filesystem::path& path, const std::vector<std::string>& names);
    ~TableWriter();

    /// False for npy, which stores only numbers.
    bool supports_text() const;
    static bool supports_text(const std::filesystem::path& path);

    /// Appends a number in the shortest form that round-trips. In CSV and TSV, NaN is an empty cell.
    void number(float value);
    void number(double value);
    void number(Index value);
    void numbers(std::span<const float> values);
    /// Appends a string, with an apostrophe wherever a spreadsheet would parse a formula. Throws for npy.
    void text(std::string_view value);
    /// Throws unless the row has one cell per column.
    void end_row();
    /// Flushes the table and commits the file.
    void commit();

    class Format;

private:
    std::unique_ptr<Format> format_;
};

}  // namespace xg::io
