//===- Host.cpp - A launch plan in upstream's dialects --------------------===//
//
// A kernel gets each buffer as an `llvm.ptr`, which upstream passes as it is
// under either of its calling conventions.
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tile;

using enum arith::CmpIPredicate;

namespace {

class HostBuilder : public ImplicitLocOpBuilder {
public:
  explicit HostBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value index(int64_t number) {
    return arith::ConstantIndexOp::create(*this, number);
  }
  Value add(Value a, Value b) { return createOrFold<arith::AddIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<arith::MulIOp>(a, b); }
  Value either(Value a, Value b) { return createOrFold<arith::OrIOp>(a, b); }
  Value test(arith::CmpIPredicate predicate, Value a, Value b) {
    return createOrFold<arith::CmpIOp>(predicate, a, b);
  }
  Value isMultiple(Value value, int64_t factor) {
    return test(eq, createOrFold<arith::RemUIOp>(value, index(factor)),
                index(0));
  }
  void check(Value holds, const Twine &message) {
    if (!matchPattern(holds, m_One()))
      cf::AssertOp::create(*this, holds, message.str());
  }

  /// Of the first element.
  Value getAddress(Value buffer) {
    Value base = memref::ExtractAlignedPointerAsIndexOp::create(*this, buffer);
    if (cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
      return base;
    Value offset =
        memref::ExtractStridedMetadataOp::create(*this, buffer).getOffset();
    return add(base, mul(offset, index(getStorageBytes(buffer.getType()))));
  }

  Value getPointer(Value buffer) {
    return LLVM::IntToPtrOp::create(
        *this, getType<LLVM::LLVMPointerType>(),
        arith::IndexCastOp::create(*this, getI64Type(), getAddress(buffer))
            .getResult());
  }

  /// Upstream lowers allocations only in their asynchronous form.
  void onStream(function_ref<Value(Type, Value)> body) {
    Type token = getType<gpu::AsyncTokenType>();
    Value stream =
        gpu::WaitOp::create(*this, token, ValueRange()).getAsyncToken();
    gpu::WaitOp::create(*this, Type(), ValueRange(body(token, stream)));
  }
};

struct Array {
  ArgumentInfo info;
  Value begin;
  /// Null unless it is dense.
  Value end;
};

} // namespace

/// What the kernels rely on, as the launcher in CUDA C checks it.
static void checkArguments(func::FuncOp function) {
  HostBuilder b(&function.front().front());
  b.setLoc(function.getLoc());
  SmallVector<Array, 0> arrays;
  llvm::StringMap<Value> named;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type || llvm::none_of(argument.getUsers(), llvm::IsaPred<StorageOp>))
      continue;
    Array array{ArgumentInfo::get(argument), b.getAddress(argument), nullptr};
    const ArgumentInfo &info = array.info;
    std::string subject = "argument '" + info.name + "' ";
    auto metadata = memref::ExtractStridedMetadataOp::create(b, argument);
    Value bytes = b.index(getStorageBytes(type));
    for (auto [dim, extent, stride] :
         llvm::enumerate(metadata.getSizes(), metadata.getStrides())) {
      bytes = b.mul(bytes, extent);
      b.check(b.isMultiple(extent, info.extentMultiples[dim]),
              subject +
                  "has an extent that is not the multiple that it declares");
      if (info.strideMultiples[dim] > 1)
        b.check(b.isMultiple(stride, info.strideMultiples[dim]),
                subject +
                    "has a stride that is not the multiple that it declares");
    }
    Value isEmpty = b.test(eq, bytes, b.index(0));
    b.check(b.either(isEmpty, b.isMultiple(array.begin, info.alignment)),
            subject + "is not aligned to " + Twine(info.alignment) + " bytes");
    if (type.getLayout().isIdentity())
      array.end = b.add(array.begin, bytes);
    for (const Array &other : arrays) {
      if (!array.end || !other.end || (info.readOnly && other.info.readOnly) ||
          (info.mayAlias && other.info.mayAlias))
        continue;
      b.check(b.test(uge, arith::MaxUIOp::create(b, array.begin, other.begin),
                     arith::MinUIOp::create(b, array.end, other.end)),
              subject + "overlaps '" + other.info.name + "'");
    }
    arrays.push_back(array);
  }

  for (BlockArgument argument : function.getArguments()) {
    auto info = ArgumentInfo::get(argument);
    for (auto [dim, name] : llvm::enumerate(info.dims)) {
      if (name.empty())
        continue;
      Value extent =
          memref::DimOp::create(b, argument, static_cast<int64_t>(dim));
      b.check(b.test(eq, extent, named.try_emplace(name, extent).first->second),
              "argument '" + info.name + "' has another extent for '" + name +
                  "'");
    }
  }
}

/// What does not change in the loop moves out, since later ops may use it.
static void nestLoop(LoopEndOp end) {
  auto begin = end.getInductionVar().getDefiningOp<LoopBeginOp>();
  HostBuilder b(begin);
  b.check(b.test(sgt, begin.getStep(), b.index(0)),
          "the step of a loop must be positive");
  auto loop =
      scf::ForOp::create(b, begin.getFirst(), begin.getEnd(), begin.getStep());
  Block *body = loop.getBody();
  begin.replaceAllUsesWith(loop.getInductionVar());
  while (begin->getNextNode() != end) {
    Operation *op = begin->getNextNode();
    bool isInvariant = (isa<WorkspaceOp>(op) ||
                        (isMemoryEffectFree(op) && op->getNumRegions() == 0)) &&
                       llvm::none_of(op->getOperands(), [&](Value it) {
                         return it.getParentBlock() == body;
                       });
    op->moveBefore(isInvariant ? loop : body->getTerminator());
  }
  end.erase();
  begin.erase();
}

static void allocate(WorkspaceOp op) {
  constexpr int64_t kWordBytes = 4;
  HostBuilder b(op);
  Value bytes = b.mul(op.getCount(), b.index(getStorageBytes(op.getType())));
  // One word more rounds it up, and keeps it from being empty.
  Value words = b.add(
      b.createOrFold<arith::DivUIOp>(bytes, b.index(kWordBytes)), b.index(1));
  Value memory;
  b.onStream([&](Type token, Value stream) -> Value {
    auto alloc = gpu::AllocOp::create(
        b, MemRefType::get(ShapedType::kDynamic, b.getI32Type()), token,
        ValueRange(stream), ValueRange(words), ValueRange());
    memory = alloc.getMemref();
    if (!op.getZeroed())
      return alloc.getAsyncToken();
    return gpu::MemsetOp::create(b, token, ValueRange(alloc.getAsyncToken()),
                                 memory, arith::ConstantIntOp::create(b, 0, 32))
        .getAsyncToken();
  });
  op->replaceAllUsesWith(ValueRange(b.getPointer(memory)));
  b.setInsertionPoint(op->getBlock()->getTerminator());
  b.onStream([&](Type token, Value stream) -> Value {
    return gpu::DeallocOp::create(b, token, ValueRange(stream), memory)
        .getAsyncToken();
  });
  op.erase();
}

/// The driver refuses an empty grid, and takes only 32 bits of a large one.
static LogicalResult guardLaunch(gpu::LaunchFuncOp op) {
  Operation *kernel = SymbolTable::lookupNearestSymbolFrom(op, op.getKernel());
  if (kernel && kernel->hasAttr(kCooperativeAttr))
    return op.emitOpError("is cooperative, which upstream's runtime cannot "
                          "launch; use the launcher in CUDA C");
  if (llvm::any_of(op.getKernelOperands().getTypes(),
                   llvm::IsaPred<TensorMapType>))
    return op.emitOpError("takes a tensor map, which upstream's runtime cannot "
                          "make; lower with portable=true");
  if (op.hasClusterSize() &&
      getConstantIntValue(op.getClusterSizeX()).value_or(0) >
          kPortableClusterSize)
    return op.emitOpError()
           << "has a cluster of over " << kPortableClusterSize
           << " blocks, which upstream's runtime cannot launch; "
              "lower with largest-cluster="
           << kPortableClusterSize;
  HostBuilder b(op);
  gpu::KernelDim3 grid = op.getGridSizeOperandValues();
  Value runs = arith::ConstantIntOp::create(b, 1, 1);
  for (auto [blocks, most] :
       llvm::zip_equal(std::array{grid.x, grid.y, grid.z}, kMaxGrid)) {
    b.check(b.test(sle, blocks, b.index(most)), "a launch has too many blocks");
    runs = b.createOrFold<arith::AndIOp>(b.test(sgt, blocks, b.index(0)), runs);
  }
  if (!matchPattern(runs, m_One()))
    op->moveBefore(scf::IfOp::create(b, runs).thenYield());
  return success();
}

LogicalResult tile::lowerHost(func::FuncOp function) {
  guardIntegerOps(function);
  checkArguments(function);
  SmallVector<gpu::LaunchFuncOp> launches(function.getOps<gpu::LaunchFuncOp>());
  for (auto op : llvm::to_vector(function.getOps<ResultExtentOp>())) {
    HostBuilder b(op);
    Value result = function.getArgument(op.getArgument());
    b.check(b.test(eq,
                   memref::DimOp::create(b, result,
                                         static_cast<int64_t>(op.getDim())),
                   op.getExtent()),
            "argument '" + getBufferName(result) +
                "' does not have the extents of the result");
    op.erase();
  }
  llvm::for_each(llvm::to_vector(function.getOps<LoopEndOp>()), nestLoop);
  if (!llvm::all_of(launches,
                    [](auto it) { return succeeded(guardLaunch(it)); }))
    return failure();
  SmallVector<Operation *> buffers;
  function.walk([&](Operation *op) {
    if (isa<WorkspaceOp, StorageOp>(op))
      buffers.push_back(op);
  });
  for (Operation *op : buffers) {
    if (auto workspace = dyn_cast<WorkspaceOp>(op)) {
      allocate(workspace);
      continue;
    }
    op->replaceAllUsesWith(
        ValueRange(HostBuilder(op).getPointer(op->getOperand(0))));
    op->erase();
  }
  IRRewriter rewriter(function.getContext());
  (void)runRegionDCE(rewriter, function.getBody());
  return success();
}
