// A fixture that loads small generated files as tables.
#pragma once

#include <xgrad/tabular/loading/table.hpp>

#include "support/checks.hpp"
#include "support/temporary_directory.hpp"

namespace xg::test {

class TableFiles : public TemporaryDirectory {
public:
    /// Returns `header` followed by the lines `make_row(0)` to `make_row(row_count - 1)`.
    static std::string make_csv(const std::string& header, int row_count,
                                const std::function<std::string(int)>& make_row) {
        std::string csv = header + "\n";
        for (int i = 0; i < row_count; ++i) csv += make_row(i) + "\n";
        return csv;
    }

    /// Returns a uint8 IDX file whose elements are 0, 1, 2 and so on.
    static std::string make_idx(const Shape& shape) {
        std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
        for (const Index size : shape) bytes += {0, 0, static_cast<char>(size >> 8), static_cast<char>(size)};
        for (Index i = 0; i < shape.numel(); ++i) bytes += static_cast<char>(i);
        return bytes;
    }

    train::Table load(std::string_view bytes, const train::LoadTableOptions& options = {}) const {
        return train::load_table(write_file(bytes), options);
    }
    train::Table load_with_schema(std::string_view bytes, const train::Schema& schema) const {
        return train::load_table_as(write_file(bytes), schema);
    }

    static CheckResult throws_reader_error(const std::function<void()>& action,
                                           const std::vector<std::string>& fragments) {
        return throws_error(action, "TableReader", fragments);
    }
};

}  // namespace xg::test
