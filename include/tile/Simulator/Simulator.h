//===- Simulator.h - Runs the thread IR on the CPU --------------*- C++ -*-===//
//
// The simulator gives the bits that a GPU would, and stops at the first thing
// that a GPU would leave to chance. docs/reference/simulator.md lists the
// checks.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_SIMULATOR_SIMULATOR_H
#define TILE_SIMULATOR_SIMULATOR_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <array>
#include <memory>
#include <variant>

namespace mlir::gpu {
class GPUFuncOp;
} // namespace mlir::gpu

namespace mlir::tile::sim {

struct Program;

/// A strided array in host memory. Only its own elements are in bounds: the
/// gaps between them are not.
struct Buffer {
  /// The element whose indices are all 0.
  void *data = nullptr;
  SmallVector<int64_t, 4> extents;
  /// In elements. A stride may be negative or zero.
  SmallVector<int64_t, 4> strides;

  /// For a dense buffer that starts undefined, a bit for each element: whether
  /// it holds a value. A launch updates them.
  llvm::BitVector *written = nullptr;
  /// A workspace that holds zeros, and a launch must leave it so.
  bool isZeroed = false;
};

/// The bits of an integer or a float. Those above its width are ignored.
struct Scalar {
  uint64_t bits = 0;
};

/// The operands of a `tile.tensor_map`, but for its array.
struct TensorMap {
  int64_t offset = 0;
  SmallVector<int64_t, 4> extents, strides;
};

using Argument = std::variant<Buffer, Scalar, TensorMap>;

/// The number of blocks along x, y and z.
using Grid = std::array<int64_t, 3>;

/// A fault in a kernel. Its message is a `file:line:col: error: ...` line,
/// followed by any notes on lines of their own.
class SimulationError : public llvm::ErrorInfo<SimulationError> {
public:
  enum class Kind {
    Race,
    /// Unwritten memory, a division by zero or a shift past the width gave a
    /// value that was then relied on.
    UndefinedValue,
    OutOfBounds,
    Misaligned,
    WriteToReadOnly,
    /// Not every member reaches a barrier or a warp collective.
    Divergence,
    /// A loop or a wait can never end.
    Deadlock,
    /// A rule of clusters, mbarriers or zeroed workspaces is broken.
    Protocol,
    /// The condition of a `tile.assert` is false.
    Assertion,
    /// No fault: the caller asked the run to stop.
    Interrupted,
  };

  SimulationError(Kind kind, std::string text, std::string assertion = {})
      : kind(kind), text(std::move(text)), assertion(std::move(assertion)) {}

  Kind getKind() const { return kind; }
  /// Of a failed assertion: its message, as the program has it.
  StringRef getAssertion() const { return assertion; }
  void log(raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override;

  static char ID;

private:
  Kind kind;
  std::string text;
  std::string assertion;
};

/// A decoded kernel. It does not refer to the IR or its context, is cheap to
/// copy, and can run on several threads at once.
class Kernel {
public:
  /// Fails, at the op's location, on anything outside the thread IR.
  static llvm::Expected<Kernel> decode(gpu::GPUFuncOp function);

  /// Runs every block of `grid`, with one argument for each parameter. The
  /// block's size and shared memory are those that the kernel declares. `seed`
  /// fixes the order of blocks and warps. A cluster is `clusterSize` blocks
  /// along x. `shouldStop` is polled every few thousand instructions.
  ///
  /// A fault gives a SimulationError and leaves the buffers partly written.
  /// Arguments that do not fit the parameters give an llvm::StringError.
  llvm::Error run(Grid grid, ArrayRef<Argument> arguments, uint64_t seed = 0,
                  int64_t clusterSize = 1,
                  function_ref<bool()> shouldStop = nullptr) const;

private:
  explicit Kernel(std::shared_ptr<const Program> program)
      : program(std::move(program)) {}

  std::shared_ptr<const Program> program;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_SIMULATOR_H
