// The table of CPU kernels, of which there is one for each instruction set. A kernel does one
// thread's part of a request, and backend.cpp decides what the parts are.
#pragma once

#include <algorithm>
#include <functional>

#include "base/interrupt.h"
#include "ctc/requests.h"

namespace ctcx::cpu {

// The rough time for one pass over a row, in nanoseconds.
CTCX_SHARED double row_time(Index classes) { return 20 + 0.25 * double(classes); }

// Calls `body(begin, end)` for pieces of these rows, and looks for Ctrl-C between the pieces.
template <class Body>
void in_pieces(Index begin, Index end, Index classes, Body body) {
  for (const Index step = Index(std::max(1.0, 2e6 / row_time(classes))); begin < end;
       begin += step) {
    const Index rows = std::min(step, end - begin);
    body(begin, begin + rows);
    poll_interrupt(rows * classes);
  }
}

// The threads that one sequence may use. `run(n, body)` starts body(0) to body(n - 1), in order.
struct SequenceThreads {
  int count = 1;
  std::function<void(Index, const std::function<void(Index)>&)> run;
};

// One sequence of a batch, as it is handed to a kernel.
struct SequenceTask {
  // The saved tensor. If the caller wants none, this is one with no columns.
  const Tensor& normalizers;
  const Sequence& sequence;
  Index b;
  bool normalized;  // whether its frames have their normalisers already
  const SequenceThreads& threads;
};

// Takes one sequence through its lattice.
template <class Op>
struct SequenceKernel {
  Index (*scratch_bytes)(const Op&);
  void (*run)(const Op&, const SequenceTask&, void* scratch);
};

struct Kernels {
  const char* isa;
  void (*normalize)(const Problem&, const Tensor& normalizers, const Sequence&, Index b,
                    Index begin, Index end);
  // The same for logits alone. `normalizers` has room for `end - begin` of Normalizer<Real>.
  void (*normalize_rows)(const Tensor& logits, Index b, Index begin, Index end, bool softmax,
                         void* normalizers);
  void (*gradient)(const Gradient&, Index begin, Index end);
  void (*head_rows)(const HeadRows&, Index b, Index begin, Index end);
  void (*best_classes)(const Greedy&, Index b, Index begin, Index end);
  SequenceKernel<Forward> loss;
  SequenceKernel<LossAndGradient> loss_and_gradient;
  SequenceKernel<Align> alignment;
  SequenceKernel<HessianProduct> hessian_product;
};

// The kernels of the best instruction set that this processor has, and that CTCX_CPU_ISA allows.
const Kernels& kernels();

}  // namespace ctcx::cpu
