#pragma once

#include <xgrad/io/table/table.hpp>

#include <deque>

namespace xg::detail {

/// A FIFO of rows copied from a reader. It buffers rows until the rest of their windows are read.
class RowQueue {
public:
    const io::Rows& rows() const { return rows_; }
    void push(const io::Rows& block);
    /// Removes the first `row_count` rows.
    void pop(Index row_count);

private:
    /// The storage that one block's string views point into, and the number of its rows still queued.
    struct TextBlock {
        std::string text;
        Index row_count;
    };

    io::Rows rows_;
    std::deque<TextBlock> blocks_;
};

}  // namespace xg::detail
