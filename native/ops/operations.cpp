// Each operand and operation, described once. docs/architecture.md says how to add one.
#include "ops/operations.h"

#include "base/errors.h"
#include "ctc/checks.h"
#include "ctc/saved.h"
#include "decoding/label_search.h"
#include "ops/arguments.h"

namespace ctcx {
namespace {

const Axis B{{'B'}}, T{{'T'}}, V{{'V'}}, L{{'L'}}, K{{'K'}};

Operand like_logits(std::string_view name, Element element, const Operand* may_replace = nullptr) {
  return {.name = name,
          .element = element,
          .axes = {B, T, V},
          .follows_time_major = true,
          .may_replace = may_replace};
}

Operand optional_target(std::string_view name, std::vector<Axis> axes, int revision = 1) {
  return {.name = name,
          .element = Element::kTarget,
          .axes = axes,
          .optional = true,
          .revision = revision};
}

Operand contiguous(Operand operand) {
  operand.contiguous = true;
  return operand;
}

Operand saved_tensor(Axis width) {
  return contiguous({"saved", Element::kReal, {B, Axis{{'T', 1}}, width}});
}

}  // namespace

const Operand kLogits = like_logits("logits", Element::kLogits);
// The input of a fused head. It stands for logits with as many classes as that option says.
const Operand kHidden{.name = "hidden",
                      .element = Element::kLogits,
                      .axes = {B, T, {{'H'}}},
                      .follows_time_major = true};
const Operand kLabels{"labels", Element::kTarget, {B, Axis{{'W'}}}};  // or flat, with no batch axis
const Operand kInputLengths = optional_target("input_lengths", {B});
const Operand kLabelLengths = optional_target("label_lengths", {B});
const Operand kPaddings = optional_target("paddings", {B, T});  // only stored programs give these
const Operand kFrameMask = optional_target("frame_mask", {B, T}, 2);

namespace {

// ctc/saved.h has the layout. Operations that read it have no labels, and take its width as it is.
const Operand kNewSaved =
    saved_tensor({{'V', kSavedPrefix}, {'L', kSavedPrefix + 1}, {'T', kSavedPrefix + 1}});
const Operand kSaved = saved_tensor({{'S'}});

const Operand kLosses{"losses", Element::kReal, {B}};
const Operand kRealLabelLengths{"lengths", Element::kReal, {B}};  // for the frameworks' reductions
const Operand kLoss{"loss", Element::kReal, {}};
const Operand kDivisors{"divisors", Element::kReal, {B}};
const Operand kWeights{"weights", Element::kReal, {B}};
const Operand kUpstream{"upstream", Element::kReal, {}};
const Operand kGradient = like_logits("out", Element::kLogits, &kLogits);
const Operand kDirection = like_logits("direction", Element::kLogits);
const Operand kProduct = like_logits("product", Element::kLogits);
const Operand kJvp{"jvp", Element::kReal, {B}};
const Operand kPosteriors = like_logits("posteriors", Element::kReal);
const Operand kPriors{"priors", Element::kReal, {B, V}};
const Operand kLengths{"lengths", Element::kInt32, {B}};
const Operand kFeasible{"feasible", Element::kBool, {B}};
const Operand kPath{"path", Element::kInt32, {B, T}};
const Operand kFrameScores{"frame_scores", Element::kReal, {B, T}};
const Operand kScore{"score", Element::kReal, {B}};
const Operand kStarts{"starts", Element::kInt32, {B, L}};
const Operand kEnds{"ends", Element::kInt32, {B, L}};
const Operand kDecoded{"decoded", Element::kInt32, {B, T}};
const Operand kDecodedStarts{"starts", Element::kInt32, {B, T}};
const Operand kDecodedEnds{"ends", Element::kInt32, {B, T}};
const Operand kConfidences{"confidences", Element::kReal, {B, T}};
const Operand kBeamLabels = contiguous({"decoded", Element::kInt32, {B, K, T}});
const Operand kBeamLengths = contiguous({"lengths", Element::kInt32, {B, K}});
const Operand kBeamScores = contiguous({"scores", Element::kReal, {B, K}});

// ctc/head.h explains these. One more label and column leave room for a sequence with no path.
const Operand kColumnClasses{"classes", Element::kInt32, {B, {{'V'}, {'L', 2}, {'T', 2}}}};
const Operand kColumnLabels{"column_labels", Element::kInt32, {B, {{'L', 1}, {'T', 1}}}};
const Operand kCounted{"counted", Element::kReal, {B, T}};
const Operand kRowClasses{"row_classes", Element::kInt32, {B, T, {{'C'}}}};
const Operand kRowScores{"row_scores", Element::kLogits, {B, T, {{'C'}}}};
const Operand kSavedRows{"saved_rows", Element::kReal, {B, T, {{'S'}}}};
const Operand kRowWeights{"row_weights", Element::kReal, {B, T}};
const Operand kCorrections{"corrections", Element::kReal, {B, T}};

using Requests = std::vector<Request>;

// The forward phase, and as much of the reduction and the gradient as the results call for.
Requests loss(Arguments& a) {
  const bool needs_posteriors = a.has(kNewSaved) || a.has(kGradient);
  const Forward forward{a.problem(), a.result_or_scratch(kLosses),
                        a.result_or_scratch(kRealLabelLengths),
                        needs_posteriors ? a.result_or_scratch(kNewSaved) : Tensor{}};
  const Tensor divisors = a.has(kLoss) ? a.result_or_scratch(kDivisors) : Tensor{};
  std::optional<Reduce> reduce;
  if (a.has(kLoss))
    reduce = {forward.losses, forward.label_lengths, a[kLoss], divisors, a.options().reduction};
  if (!a.has(kGradient)) return reduce ? Requests{forward, *reduce} : Requests{forward};
  const Gradient gradient{a[kLogits], forward.saved, a[kUpstream],
                          divisors,   a[kGradient],  a.options().normalize};
  return {LossAndGradient{forward, reduce, gradient}};
}

const Tensor& checked_saved(const Arguments& a) {
  const Index columns = a[kSaved].shape[2] - kSavedPrefix, classes = a[kLogits].shape[2];
  if (columns >= 1 && columns <= classes) return a[kSaved];
  throw ValueError(text("saved must have from 1 to ", classes, " columns; got ", columns));
}

Gradient gradient_into(const Operand& out, const Arguments& a) {
  return {a[kLogits],   checked_saved(a), a[a.has(kUpstream) ? kUpstream : kWeights],
          a[kDivisors], a[out],           a.options().normalize};
}

Requests gradient(Arguments& a) { return {gradient_into(kGradient, a)}; }

Requests hessian_product(Arguments& a) {
  const Gradient first = gradient_into(kProduct, a);
  const Index *shape = first.logits.shape, columns = first.saved.shape[2] - kSavedPrefix;
  // A saved tensor with a column for every class does not tell how many labels there may be.
  const Index most = a.options().label_bound >= 0 ? a.options().label_bound : kMaxLabels;
  const Sizes sizes = checked_sizes(shape[0], shape[1], shape[2],
                                    columns < shape[2] ? columns - 1 : std::max(most, columns - 1));
  if (sizes.columns() != columns) throw ValueError("saved has more columns than frames allow");
  return {HessianProduct{first, a[kDirection], a[kJvp], sizes, a.options()}};
}

Requests posteriors(Arguments& a) {
  return {Gradient{a[kLogits], checked_saved(a), {}, {}, a[kPosteriors], false, -1}};
}

Requests priors(Arguments& a) { return {Priors{checked_saved(a), a[kPriors]}}; }

Requests feasibility(Arguments& a) { return {Feasibility{a.targets(), a[kLengths], a[kFeasible]}}; }

Requests head_columns(Arguments& a) {
  return {HeadColumns{a.targets(), a.problem().sizes, a[kColumnClasses], a[kColumnLabels],
                      a[kCounted], a[kRealLabelLengths]}};
}

Requests head_rows(Arguments& a) {
  if (a[kRowScores].shape[2] != a[kRowClasses].shape[2] || a[kSavedRows].shape[2] < kSavedPrefix)
    throw ValueError("row_classes, row_scores and saved_rows must come from one problem");
  return {HeadRows{a[kLogits], a[kRowClasses], a[kRowScores], a[kSavedRows], a[kRowWeights],
                   a[kCorrections], a[kGradient]}};
}

Requests align(Arguments& a) {
  return {Align{a.problem(), a[kPath], a[kFrameScores], a[kScore], a[kStarts], a[kEnds]}};
}

Requests greedy(Arguments& a) {
  return {Greedy{a[kLogits], a.targets(), a[kDecoded], a[kLengths], a[kDecoded]}};
}

Requests best_path(Arguments& a) {
  const Greedy greedy{
      a[kLogits],       a.targets(), a[kDecoded], a[kLengths], a.result_or_scratch(kPath),
      a[kDecodedStarts]};
  return {BestPath{greedy, a.options().normalize, a.scratch_for_normalizers(), a[kDecodedEnds],
                   a[kConfidences], a[kScore]}};
}

void beam_decode(const Arguments& a, const Threads& threads) {
  decoding::execute({a.problem(), a[kBeamLabels], a[kBeamLengths], a[kBeamScores]}, threads);
}

const Operands kProblem{&kLogits,       &kLabels,   &kInputLengths,
                        &kLabelLengths, &kPaddings, &kFrameMask};
const Operands kWeightedProblem{&kLogits,   &kLabels,    &kInputLengths, &kLabelLengths,
                                &kPaddings, &kFrameMask, &kUpstream};
const Operands kFrames{&kLogits, &kInputLengths, &kFrameMask};
const Operands kHeadRows{&kLogits, &kRowClasses, &kRowScores, &kSavedRows, &kRowWeights};
constexpr bool kStored = true, kEagerOnly = false;

// clang-format off
const Operation kOperations[] = {
  // name, inputs, results, the inputs in which it has a derivative, and where it may appear
  {"loss", kProblem, {&kLosses, &kRealLabelLengths}, {&kLogits}, kStored, loss},
  {"forward", kProblem, {&kLosses, &kRealLabelLengths, &kNewSaved}, {&kLogits}, kStored, loss},
  {"gradient", {&kLogits, &kSaved, &kWeights}, {&kGradient}, {&kLogits, &kWeights}, kStored,
   gradient},
  // The Hessian-vector product, under the name that stored programs hold.
  {"curvature", {&kLogits, &kSaved, &kWeights, &kDirection}, {&kProduct, &kJvp},
   {&kLogits, &kWeights, &kDirection}, kStored, hessian_product},
  {"posteriors", {&kLogits, &kSaved}, {&kPosteriors}, {}, kStored, posteriors},
  {"priors", {&kLogits, &kSaved}, {&kPriors}, {}, kStored, priors},
  // The check of feasibility, likewise.
  {"measure", {&kLabels, &kInputLengths, &kLabelLengths}, {&kLengths, &kFeasible}, {}, kStored,
   feasibility},
  {"align", kProblem, {&kPath, &kFrameScores, &kScore, &kStarts, &kEnds}, {}, kStored, align},
  {"greedy", kFrames, {&kDecoded, &kLengths}, {}, kStored, greedy},
  {"best_path", kFrames,
   {&kDecoded, &kLengths, &kDecodedStarts, &kDecodedEnds, &kConfidences, &kScore}, {}, kStored,
   best_path},
  {"beam_decode", kFrames, {&kBeamLabels, &kBeamLengths, &kBeamScores}, {}, kStored, nullptr,
   beam_decode},

  // The steps of a fused head. Its derivative belongs to the whole, which the frontends put together.
  {"head_columns", {&kHidden, &kLabels, &kInputLengths, &kLabelLengths, &kFrameMask},
   {&kColumnClasses, &kColumnLabels, &kCounted, &kRealLabelLengths}, {}, kStored, head_columns},
  {"head_corrections", kHeadRows, {&kCorrections}, {}, kStored, head_rows},
  {"head_gradient", kHeadRows, {&kCorrections, &kGradient}, {}, kStored, head_rows},

  // These spare eager code the framework's own small operations. A compiler does those for nothing,
  // and must see a reduction in order to map or shard it.
  {"reduced_loss", kProblem, {&kLoss}, {}, kEagerOnly, loss},
  {"reduced_forward", kProblem, {&kLoss, &kDivisors, &kNewSaved}, {}, kEagerOnly, loss},
  {"reduced_gradient", {&kLogits, &kSaved, &kDivisors, &kUpstream}, {&kGradient}, {}, kEagerOnly,
   gradient},
  {"losses_and_gradient", kProblem, {&kLosses, &kGradient}, {}, kEagerOnly, loss},
  {"reduced_loss_and_gradient", kProblem, {&kLoss, &kGradient}, {}, kEagerOnly, loss},
  // The forward phase, and the gradient for an upstream weight that autograd is expected to bring.
  {"forward_and_gradient", kWeightedProblem, {&kLosses, &kRealLabelLengths, &kNewSaved, &kGradient},
   {}, kEagerOnly, loss},
  {"reduced_forward_and_gradient", kWeightedProblem, {&kLoss, &kDivisors, &kNewSaved, &kGradient},
   {}, kEagerOnly, loss},
};
// clang-format on

}  // namespace

std::span<const Operation> operations() { return kOperations; }

const Operation& operation_named(std::string_view name) {
  for (const Operation& operation : kOperations)
    if (operation.name == name) return operation;
  throw ValueError(text("this version of ctcx has no operation named '", name, "'"));
}

}  // namespace ctcx
