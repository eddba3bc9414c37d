// Fills in the table of kernels. This file is compiled once for each instruction set.
#include "ctc/cpu/kernels.h"

#include "ctc/cpu/alignment.h"
#include "ctc/cpu/gradient.h"
#include "ctc/cpu/greedy.h"
#include "ctc/cpu/head.h"
#include "ctc/cpu/hessian.h"
#include "ctc/cpu/loss.h"
#include "ctc/cpu/normalizers.h"

namespace ctcx::cpu::CTCX_ISA {
namespace {

void normalize(const Problem& problem, const Tensor& normalizers, const Sequence& sequence, Index b,
               Index begin, Index end) {
  with_real(problem.logits.dtype, [&]<class Real>(Real) {
    normalize_frames<Real>(problem, normalizers, sequence, b, begin, end);
  });
}

void normalize_rows(const Tensor& logits, Index b, Index begin, Index end, bool softmax,
                    void* normalizers) {
  with_real(logits.dtype, [&]<class Real>(Real) {
    auto* const out = static_cast<Normalizer<Real>*>(normalizers);
    FrameGroup<Real> group(logits, b, softmax);
    for (Index t = begin; t < end; ++t) group.add(t, out[t - begin]);
    group.finish();
  });
}

void gradient(const Gradient& op, Index begin, Index end) {
  with_real(op.logits.dtype, [&]<class Real>(Real) { write_gradient<Real>(op, begin, end); });
}

void head_rows(const HeadRows& op, Index b, Index begin, Index end) {
  with_float(op.logits.dtype, [&]<class Stored>(Stored) {
    HeadRowWriter<Stored> rows(op);
    for (Index t = begin; t < end; ++t) rows.write(b, t);
  });
}

void best_classes(const Greedy& op, Index b, Index begin, Index end) {
  with_real(op.logits.dtype, [&]<class Real>(Real) { find_best_classes<Real>(op, b, begin, end); });
}

// A Worker takes all its memory in its constructor, so making one on an empty Arena measures it.
template <template <class> class Worker, class Op>
constexpr SequenceKernel<Op> kSequenceKernel{
    [](const Op& op) {
      Arena arena;
      with_real(op.dtype(), [&]<class Real>(Real) { Worker<Real>(arena, op); });
      return arena.bytes();
    },
    [](const Op& op, const SequenceTask& task, void* scratch) {
      Arena arena(scratch);
      with_real(op.dtype(), [&]<class Real>(Real) { Worker<Real>(arena, op).run(task); });
    }};

}  // namespace

extern constinit const Kernels kKernels{CTCX_ISA_NAME,
                                        normalize,
                                        normalize_rows,
                                        gradient,
                                        head_rows,
                                        best_classes,
                                        kSequenceKernel<SequenceLoss, Forward>,
                                        kSequenceKernel<SequenceLossAndGradient, LossAndGradient>,
                                        kSequenceKernel<SequenceAlignment, Align>,
                                        kSequenceKernel<SequenceHessianProduct, HessianProduct>};

}  // namespace ctcx::cpu::CTCX_ISA
