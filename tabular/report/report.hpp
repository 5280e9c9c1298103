#pragma once

#include <xgrad/tabular/model/model.hpp>

namespace xg::train {

/// Options of `write_report`.
struct ReportOptions {
    /// The page's title, such as the data file's name.
    std::string title{};
    /// The test set. If it is null, errors are measured on the table's validation split.
    const Table* test = nullptr;
};

/// Atomically writes a self-contained HTML report on `model` and its training `table`.
void write_report(const std::filesystem::path& path, const TableModel& model, const Table& table,
                  const ReportOptions& options = {});

}  // namespace xg::train
