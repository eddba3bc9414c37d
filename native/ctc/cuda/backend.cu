// The one translation unit of the CUDA back end. Each header holds kernels and their launcher.
#include "ctc/cuda/alignment.cuh"
#include "ctc/cuda/backend.h"
#include "ctc/cuda/best_path.cuh"
#include "ctc/cuda/gradient.cuh"
#include "ctc/cuda/greedy.cuh"
#include "ctc/cuda/head.cuh"
#include "ctc/cuda/hessian.cuh"
#include "ctc/cuda/loss.cuh"
#include "ctc/cuda/priors.cuh"
#include "ctc/cuda/reduction.cuh"
#include "cuda/device.cuh"

namespace ctcx::cuda {

// On a GPU these are separate launches, of which only the first takes any of the workspace.
inline void execute(const LossAndGradient& op, Arena& arena, cudaStream_t stream) {
  op.for_each_step([&](const auto& step) { execute(step, arena, stream); });
}

Index workspace_bytes(const Request& request) {
  return std::visit(
      [](const auto& op) -> Index {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (std::is_same_v<Op, LossAndGradient>) {
          return workspace_bytes(op.forward);
        } else if constexpr (Arena arena; kUsesLattice<Op> || std::is_same_v<Op, HeadColumns>) {
          execute(op, arena, nullptr);
          return arena.bytes();
        }
        return 0;
      },
      request);
}

void run(const Request& request, const Context& context, int device) {
  Arena arena(context.workspace);
  on_device(device, [&] {
    std::visit([&](const auto& op) { execute(op, arena, cudaStream_t(context.stream)); }, request);
  });
}

}  // namespace ctcx::cuda
