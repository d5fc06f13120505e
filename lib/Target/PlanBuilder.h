//===- PlanBuilder.h - Adds to a launch plan --------------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_PLANBUILDER_H
#define TILE_LIB_TARGET_PLANBUILDER_H

#include "tile/Target/LaunchPlan.h"

#include <map>

namespace mlir::tile {

/// No expression is defined twice, and no guard is checked twice, or if it
/// always holds.
class PlanBuilder {
public:
  using Kind = PlanExpression::Kind;

  explicit PlanBuilder(LaunchPlan &plan) : plan(plan) {}

  ExpressionId add(PlanExpression expression);
  ExpressionId addInteger(Kind kind, ArrayRef<ExpressionId> operands,
                          unsigned width = 64);
  ExpressionId addFloat(Kind kind, ArrayRef<ExpressionId> operands,
                        unsigned width);
  ExpressionId addConstant(int64_t value, unsigned width = 64);
  /// An extent with a name is that of the first array that has the name.
  ExpressionId addDimension(Kind kind, unsigned argument, unsigned dim);
  /// Nothing if the host cannot compute the op.
  std::optional<ExpressionId> addArithmetic(Operation *op,
                                            ArrayRef<ExpressionId> operands);

  void addGuard(ExpressionId condition, const Twine &message);
  /// Gives the induction variable.
  ExpressionId beginLoop(ArrayRef<ExpressionId> bounds);
  void endLoop();
  void addWorkspace(PlanWorkspace workspace);
  /// Adds each one's offset, the totals, and guards against their overflow.
  void layOutWorkspaces();

  const PlanExpression &operator[](ExpressionId id) const {
    return plan.expressions[id];
  }
  /// Whether it depends on an induction variable.
  bool varies(ExpressionId id) const { return varying[id]; }

private:
  using Key = std::tuple<Kind, unsigned, bool, SmallVector<ExpressionId, 3>,
                         int64_t, unsigned, unsigned>;

  struct OpenLoop {
    size_t step;
    /// How many of `checked` came before it.
    size_t guards;
  };

  std::optional<ExpressionId> fold(const PlanExpression &expression);
  ExpressionId append(const PlanExpression &expression);

  LaunchPlan &plan;
  std::map<Key, ExpressionId> known;
  std::vector<bool> varying;
  SmallVector<ExpressionId> checked;
  SmallVector<OpenLoop> loops;
};

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_PLANBUILDER_H
