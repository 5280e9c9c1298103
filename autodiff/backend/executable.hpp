#pragma once

#include <xgrad/autodiff/ir/node.hpp>

namespace xg::detail {

/// Resolves the address of every slot of a plan, for one run.
class AddressBinder {
public:
    /// Allocates the outputs and fills `addresses`, given the memory for the temporaries.
    virtual void bind(std::byte* arena, std::byte** addresses) const = 0;

protected:
    ~AddressBinder() = default;
};

/// A graph that a backend has lowered. It finds its operands in a table of addresses indexed by slot, so it holds no
/// values, and threads may run it concurrently.
class Executable {
public:
    virtual ~Executable() = default;

    /// Allocates the arena and any scratch memory, calls `binder`, and runs. Nothing is written until every
    /// allocation has succeeded.
    virtual void run(const AddressBinder& binder) const = 0;

    // The rest is for `freeze`, whose runs don't allocate or start threads.

    /// Converts constant operands to the form that the kernels prefer. `addresses` is null for slots that are not
    /// constant, and gains a slot for each returned buffer.
    virtual std::vector<Ref<Storage>> pack_constants(std::vector<std::byte*>& addresses) = 0;
    virtual Index get_scratch_size() const = 0;
    /// Runs on the calling thread. `scratch` has `get_scratch_size()` bytes.
    virtual void run_preallocated(std::byte* const* addresses, std::byte* scratch) const = 0;
};

}  // namespace xg::detail
