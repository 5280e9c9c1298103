#pragma once

namespace xg::detail::cpu {

/// Whether this thread came through a `fork` of a process with several threads. libgomp keeps a pool of workers for
/// each thread that has opened a parallel region, in xgrad or elsewhere. The workers don't exist in the child, so a
/// region that uses the pool would deadlock.
bool may_have_lost_thread_pool();

}  // namespace xg::detail::cpu
