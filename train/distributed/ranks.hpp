#pragma once

#include <xgrad/autodiff/ir/state.hpp>
#include <xgrad/train/distributed/transport.hpp>

namespace xg::train {

/// A process group for data-parallel training. The default is this process alone; `mpi_world()` returns the processes
/// of `mpirun`.
class Ranks {
public:
    Ranks() = default;
    /// Also limits the thread count to the machine's cores divided by its number of ranks.
    explicit Ranks(detail::Transport* transport);

    /// This process's rank, from 0.
    int rank() const { return size() > 1 ? transport_->rank : 0; }
    int size() const { return transport_ != nullptr ? transport_->size : 1; }

    /// All-reduces `term` by summation, without recording it. `sum`, `any` and `broadcast` are collective: every rank
    /// must call them in the same order.
    Tensor sum(const Tensor& term) const;
    /// The bitwise OR of every rank's `flags`, of which the low 16 bits are usable.
    unsigned any(unsigned flags) const { return size() > 1 ? transport_->any(flags) : flags; }
    /// Returns rank 0's argument on every rank.
    std::string broadcast(std::string text) const;
    State broadcast(const State& state) const;

    /// Prints `message` and terminates all ranks. If several ranks fail together with rank 0, only rank 0 prints.
    [[noreturn]] void abort(const std::string& message, int status = 1) const;

private:
    detail::Transport* transport_ = nullptr;
};

}  // namespace xg::train
