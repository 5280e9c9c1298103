// Finds the Variables that a stretch of user code reads under a tape.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

#include <memory>
#include <optional>

namespace xg::detail {

class Recording;

/// Whether a tape is recording, other than for a derivative rule such as the recomputation of a `checkpoint`.
bool is_recording_forward_pass();

/// A scope that lists the Variables that this thread accesses, in the order of their first access.
class ReadTracker {
public:
    struct Read {
        Variable variable;
        bool is_assigned;
        bool is_local;  ///< whether it was created within the scope
    };

    ReadTracker();
    ReadTracker(const ReadTracker&) = delete;
    ReadTracker& operator=(const ReadTracker&) = delete;
    ~ReadTracker();

    std::size_t size() const;
    Read get_read(std::size_t index) const;
    /// Whether a path of ops that were recorded within the scope leads from `variable` to `result`.
    bool has_path(const Variable& variable, const Tensor& result) const;

private:
    struct Scopes;
    std::unique_ptr<Scopes> scopes_;
};

/// A position on this thread's newest tape, which must exist. Unlike a `ReadTracker`, it allocates nothing.
class TapePosition {
public:
    TapePosition();

    /// A hash of the ids of the Variables that were read since. Empty if that tape is no longer the newest.
    std::optional<std::uint64_t> hash_variable_reads() const;

private:
    const Recording* tape_;
    std::size_t entry_count_;
};

}  // namespace xg::detail
