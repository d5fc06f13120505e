//===- LaunchPlan.h - How to call a function's kernels ----------*- C++ -*-===//
//
// A plan is plain data: it outlives the IR and the context that it was read
// from. The runtime interprets it and the CUDA C launcher prints it.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_TARGET_LAUNCHPLAN_H
#define TILE_TARGET_LAUNCHPLAN_H

#include "mlir/Support/LLVM.h"
#include "tile/Target/ElementType.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <string>
#include <vector>

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::tile {

/// One argument of a function: its type, and what ArgumentInfo says of it.
struct PlanArgument {
  /// An extent or a stride that only a call tells.
  static constexpr int64_t kDynamic = INT64_MIN;

  struct Dimension {
    int64_t extent = kDynamic;
    /// In elements. In a contiguous buffer, a dynamic stride is the product of
    /// the later extents.
    int64_t stride = kDynamic;
    /// Its name in `tile.dims`, or nothing.
    std::string name;
    int64_t extentMultiple = 1;
    int64_t strideMultiple = 1;
  };

  std::string name;
  ElementType type;
  /// Otherwise it is a scalar, and the fields below mean nothing.
  bool isBuffer = false;
  SmallVector<Dimension, 2> dims;
  /// Dense and row-major.
  bool isContiguous = false;
  int64_t alignment = 1;
  bool mayAlias = false;
  bool readOnly = false;
  /// It stands for a result of a function on tensors.
  bool isResult = false;
};

/// Describes the arguments of a function, lowered or not. Reports an argument
/// that no call could pass as an error at its location.
FailureOr<std::vector<PlanArgument>> readArguments(func::FuncOp function);

/// A position in LaunchPlan::expressions.
using ExpressionId = unsigned;

/// One step of the plan's arithmetic. Its operands come before it. Those of an
/// InductionVar are its first value, its end and its step. Largest is the most
/// that its operand is in any iteration of its loop, and at least 0.
struct PlanExpression {
  enum class Kind : uint8_t {
    // clang-format off
    Constant, Scalar, Extent, Stride,
    Add, Sub, Mul, DivS, DivU, RemS, RemU, CeilDivS, CeilDivU, FloorDivS,
    And, Or, Xor, Shl, ShrS, ShrU, MinS, MinU, MaxS, MaxU,
    Equal, NotEqual, LessS, LessU, LessEqualS, LessEqualU,
    Select, CastS, CastU,
    AddF, SubF, MulF, DivF, EqualF, LessF, Floor, CastF, FromS, ToS,
    InductionVar, Largest,
    // clang-format on
  };

  Kind kind = Kind::Constant;
  /// The bits of the result, at which it wraps. A float's value is its bits.
  unsigned width = 64;
  bool isFloat = false;
  SmallVector<ExpressionId, 3> operands;
  /// Of a Constant.
  int64_t value = 0;
  /// Of a Scalar, an Extent or a Stride.
  unsigned argument = 0;
  unsigned dim = 0;
};

/// What a call passes for one argument, as far as expressions can see it.
struct ArgumentValue {
  /// The bits of a scalar. Those above its width are ignored.
  int64_t scalar = 0;
  /// Of a buffer: one of each for every dimension, static or not.
  ArrayRef<int64_t> extents;
  ArrayRef<int64_t> strides;
};

struct PlanGuard {
  /// If it is 0, the call is refused and nothing is launched.
  ExpressionId condition = 0;
  std::string message;
};

/// Global memory that a call's launches share, and that the caller never sees.
struct PlanWorkspace {
  static constexpr int64_t kAlignment = 256;

  ElementType type;
  /// Each launch finds it all zeros and leaves it so. Otherwise it starts
  /// undefined.
  bool isZeroed = false;
  /// In elements.
  ExpressionId count = 0;
  /// In bytes, among the workspaces that are zeroed, or among the others.
  ExpressionId offset = 0;
};

struct KernelArgument {
  enum class Kind : uint8_t {
    /// The low bytes of the value of expression `index`.
    Scalar,
    /// The address of the first element of the function's argument `index`.
    Array,
    /// The address of workspace `index`.
    Workspace,
    /// Tensor map `index`, by value.
    TensorMap,
  };

  Kind kind = Kind::Scalar;
  unsigned index = 0;
};

/// A `tile.tensor_map`. Its lists start with the outermost dimension.
struct PlanTensorMap {
  KernelArgument array;
  int64_t elementBytes = 0;
  /// In elements. The last dimension's stride is 1, and is not listed.
  ExpressionId offset = 0;
  SmallVector<ExpressionId> extents, strides;
  SmallVector<int64_t> box;
  int64_t swizzle = 0;
};

struct PlanLaunch {
  /// A kernel must opt in to more shared memory than this.
  static constexpr int64_t kDefaultSharedBytes = 48 << 10;

  /// The kernel's symbol in the thread IR, the PTX and the CUDA C alike.
  std::string kernel;
  /// The launch is skipped if any of these is 0 or less.
  std::array<ExpressionId, 3> grid = {};
  int64_t threads = 0;
  /// In blocks along x. It must divide the grid.
  int64_t clusterSize = 1;
  /// All of it is dynamic shared memory.
  int64_t sharedBytes = 0;
  /// The kernel waits for the one before, so its launch may overlap that.
  bool startsEarly = false;
  /// All blocks must be resident at once, or the launch is refused.
  bool isCooperative = false;
  SmallVector<KernelArgument> arguments;
};

/// How long a result must be along one dimension.
struct PlanExtent {
  unsigned argument = 0;
  unsigned dim = 0;
  ExpressionId value = 0;
};

struct PlanStep {
  enum class Kind : uint8_t {
    Guard,
    Launch,
    /// A Largest takes in its operand.
    Measure,
    /// The steps from here to `end` repeat, for an InductionVar.
    Loop,
  };

  Kind kind = Kind::Guard;
  /// Of the guard, the launch or the expression.
  unsigned index = 0;
  unsigned end = 0;
};

struct LaunchPlan {
  /// Reads a host function of the thread IR. Reports anything else as an error
  /// at its location.
  static FailureOr<LaunchPlan> read(func::FuncOp function);

  /// Sets `values[i]` to the value of expression `i`: 0 or 1 if it has one bit,
  /// else sign-extended. A division by zero or a shift past the width gives 0.
  void evaluate(ArrayRef<ArgumentValue> call,
                SmallVectorImpl<int64_t> &values) const;

  /// Visits the guards and the launches in order, those in a loop once for each
  /// iteration, until `visit` gives false. `values` come from `evaluate`, and
  /// follow the iterations. A first walk must check every guard; only after it
  /// are the sizes of the workspaces final.
  bool walk(MutableArrayRef<int64_t> values,
            function_ref<bool(const PlanStep &)> visit) const;

  std::string name;
  std::vector<PlanArgument> arguments;
  std::vector<PlanExpression> expressions;
  std::vector<PlanGuard> guards;
  std::vector<PlanWorkspace> workspaces;
  /// If there are workspaces: the bytes that they take, by `isZeroed`.
  std::array<ExpressionId, 2> workspaceBytes = {};
  std::vector<PlanTensorMap> tensorMaps;
  /// They run in order, on one stream.
  std::vector<PlanLaunch> launches;
  std::vector<PlanStep> steps;
  /// Those that are neither static nor named after an input's.
  std::vector<PlanExtent> resultExtents;
};

} // namespace mlir::tile

#endif // TILE_TARGET_LAUNCHPLAN_H
