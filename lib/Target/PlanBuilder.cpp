//===- PlanBuilder.cpp - Adds to a launch plan ----------------------------===//

#include "PlanBuilder.h"

using namespace mlir;
using namespace mlir::tile;

using enum PlanExpression::Kind;

/// More than any GPU has, and too few for a sum of them to overflow.
static constexpr int64_t kMaxElements = int64_t{1} << 40;

std::optional<ExpressionId>
PlanBuilder::fold(const PlanExpression &expression) {
  ArrayRef<ExpressionId> operands = expression.operands;
  Kind kind = expression.kind;
  if (kind == Select && (*this)[operands[0]].kind == Constant)
    return operands[(*this)[operands[0]].value ? 1 : 2];
  if (kind == Select && operands[1] == operands[2])
    return operands[1];
  if (operands.size() != 2)
    return std::nullopt;
  if (operands[0] == operands[1]) {
    if (llvm::is_contained({And, Or, MinS, MinU, MaxS, MaxU}, kind))
      return operands[0];
    if (llvm::is_contained({Equal, LessEqualS, LessEqualU}, kind))
      return addConstant(1, 1);
    if (llvm::is_contained({NotEqual, LessS, LessU, Sub, Xor}, kind))
      return addConstant(0, expression.width);
  }
  if (expression.width == 1 && (kind == And || kind == Or))
    for (unsigned side : {0, 1})
      if ((*this)[operands[side]].kind == Constant)
        return operands[((*this)[operands[side]].value != 0) == (kind == Or)
                            ? side
                            : 1 - side];
  return std::nullopt;
}

ExpressionId PlanBuilder::append(const PlanExpression &expression) {
  varying.push_back(expression.kind == InductionVar ||
                    (expression.kind != Largest &&
                     llvm::any_of(expression.operands, [&](ExpressionId it) {
                       return varies(it);
                     })));
  plan.expressions.push_back(expression);
  return plan.expressions.size() - 1;
}

ExpressionId PlanBuilder::add(PlanExpression expression) {
  if (std::optional<ExpressionId> folded = fold(expression))
    return *folded;
  Key key(expression.kind, expression.width, expression.isFloat,
          expression.operands, expression.value, expression.argument,
          expression.dim);
  if (llvm::is_contained({Add, Mul, And, Or, Equal, NotEqual}, expression.kind))
    llvm::sort(std::get<3>(key));
  auto [entry, isNew] = known.try_emplace(key);
  if (isNew)
    entry->second = append(expression);
  return entry->second;
}

ExpressionId PlanBuilder::addInteger(Kind kind, ArrayRef<ExpressionId> operands,
                                     unsigned width) {
  return add(
      {.kind = kind, .width = width, .operands = llvm::to_vector<3>(operands)});
}

ExpressionId PlanBuilder::addFloat(Kind kind, ArrayRef<ExpressionId> operands,
                                   unsigned width) {
  return add({.kind = kind,
              .width = width,
              .isFloat = true,
              .operands = llvm::to_vector<3>(operands)});
}

ExpressionId PlanBuilder::addConstant(int64_t value, unsigned width) {
  return add({.width = width, .operands = {}, .value = value});
}

ExpressionId PlanBuilder::addDimension(Kind kind, unsigned argument,
                                       unsigned dim) {
  StringRef name = plan.arguments[argument].dims[dim].name;
  if (kind == Extent && !name.empty())
    for (unsigned other = argument + 1; other-- > 0;)
      for (unsigned along = plan.arguments[other].dims.size(); along-- > 0;)
        if (plan.arguments[other].dims[along].name == name)
          std::tie(argument, dim) = std::pair(other, along);
  return add({.kind = kind, .operands = {}, .argument = argument, .dim = dim});
}

void PlanBuilder::addGuard(ExpressionId condition, const Twine &message) {
  plan.guards.push_back({condition, message.str()});
  if (((*this)[condition].kind == Constant && (*this)[condition].value) ||
      llvm::is_contained(checked, condition))
    return;
  checked.push_back(condition);
  plan.steps.push_back(
      {PlanStep::Kind::Guard, static_cast<unsigned>(plan.guards.size() - 1)});
}

ExpressionId PlanBuilder::beginLoop(ArrayRef<ExpressionId> bounds) {
  if (const PlanExpression &step = (*this)[bounds[2]];
      step.kind != Constant || step.value <= 0)
    addGuard(addInteger(LessS, {addConstant(0), bounds[2]}, 1),
             "the step of a loop must be positive");
  ExpressionId counter =
      append({.kind = InductionVar, .operands = llvm::to_vector<3>(bounds)});
  loops.push_back({plan.steps.size(), checked.size()});
  plan.steps.push_back({PlanStep::Kind::Loop, counter});
  return counter;
}

/// It may not have run, so neither may its guards.
void PlanBuilder::endLoop() {
  OpenLoop loop = loops.pop_back_val();
  plan.steps[loop.step].end = plan.steps.size();
  checked.truncate(loop.guards);
}

void PlanBuilder::addWorkspace(PlanWorkspace workspace) {
  if (varies(workspace.count)) {
    workspace.count = append({.kind = Largest, .operands = {workspace.count}});
    plan.steps.push_back({PlanStep::Kind::Measure, workspace.count});
  }
  plan.workspaces.push_back(workspace);
}

void PlanBuilder::layOutWorkspaces() {
  if (plan.workspaces.empty())
    return;
  ExpressionId zero = addConstant(0);
  plan.workspaceBytes = {zero, zero};
  for (PlanWorkspace &workspace : plan.workspaces) {
    constexpr int64_t kSlack = PlanWorkspace::kAlignment - 1;
    ExpressionId bytes;
    if (const PlanExpression &count = (*this)[workspace.count];
        count.kind == Constant && 0 <= count.value &&
        count.value <= kMaxElements) {
      bytes =
          addConstant((count.value * workspace.type.bytes + kSlack) & ~kSlack);
    } else {
      addGuard(addInteger(LessEqualU,
                          {workspace.count, addConstant(kMaxElements)}, 1),
               "a workspace has 0 to 2^40 elements");
      bytes =
          addInteger(Mul, {workspace.count, addConstant(workspace.type.bytes)});
      bytes = addInteger(And, {addInteger(Add, {bytes, addConstant(kSlack)}),
                               addConstant(~kSlack)});
    }
    ExpressionId &total = plan.workspaceBytes[workspace.isZeroed];
    workspace.offset = total;
    total = total == zero ? bytes : addInteger(Add, {total, bytes});
  }
}
