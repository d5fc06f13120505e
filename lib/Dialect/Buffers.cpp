//===- Buffers.cpp - Questions about any buffer ---------------------------===//

#include "tile/Dialect/Buffers.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

Scope tile::getScope(Type buffer) {
  auto type = dyn_cast<BaseMemRefType>(buffer);
  if (!type)
    return Scope::Fragment;
  auto space =
      dyn_cast_if_present<gpu::AddressSpaceAttr>(type.getMemorySpace());
  if (!space || space.getValue() == gpu::AddressSpace::Global)
    return Scope::Global;
  return space.getValue() == gpu::AddressSpace::Workgroup ? Scope::Shared
                                                          : Scope::Private;
}

bool tile::isInMemory(Value buffer) {
  return getScope(buffer) == Scope::Shared || getScope(buffer) == Scope::Global;
}

Attribute tile::getMemorySpace(MLIRContext *context, Scope scope) {
  if (scope == Scope::Global)
    return {};
  return gpu::AddressSpaceAttr::get(context, scope == Scope::Shared
                                                 ? gpu::AddressSpace::Workgroup
                                                 : gpu::AddressSpace::Private);
}

static bool isView(Value buffer) {
  auto view = buffer.getDefiningOp<ViewLikeOpInterface>();
  // Addressing follows no other view of the memref dialect.
  return view && (isa<TileDialect>(view->getDialect()) ||
                  isa<memref::SubViewOp, memref::CastOp>(*view));
}

Value tile::getRoot(Value buffer) {
  // Verifiers run before dominance is checked, so they can meet a cycle.
  llvm::SmallDenseSet<Value> seen;
  while (isView(buffer) && seen.insert(buffer).second)
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

Value tile::getUnsliced(Value fragment) {
  while (auto view = fragment.getDefiningOp<ViewOp>())
    fragment = view.getSource();
  return fragment;
}

bool tile::isWholeFragment(Value buffer) {
  return getScope(buffer) == Scope::Fragment && buffer == getRoot(buffer);
}

static std::optional<ArgumentInfo> getArgumentInfo(Value root) {
  auto argument = dyn_cast<BlockArgument>(root);
  if (!argument || !argument.getOwner()->isEntryBlock() ||
      !isa<FunctionOpInterface>(argument.getOwner()->getParentOp()))
    return std::nullopt;
  return ArgumentInfo::get(argument);
}

bool tile::mayAlias(Value a, Value b) {
  auto isDeclared = [](Value root) {
    std::optional<ArgumentInfo> info = getArgumentInfo(root);
    return info && info->mayAlias;
  };
  a = getRoot(a);
  b = getRoot(b);
  return a == b || (isDeclared(a) && isDeclared(b));
}

std::string tile::getBufferName(Value buffer) {
  Value root = getRoot(buffer);
  if (std::optional<ArgumentInfo> info = getArgumentInfo(root))
    return info->name;
  if (Operation *op = root.getDefiningOp();
      isa_and_nonnull<WorkspaceOp, TableOp>(op)) {
    auto named = dyn_cast<NameLoc>(root.getLoc());
    return (named ? named.getName().strref() : op->getName().stripDialect())
        .str();
  }
  auto alloc = root.getDefiningOp<AllocOp>();
  return alloc && alloc.getName() ? alloc.getName()->str() : "buffer";
}

ArrayRef<int64_t> tile::getShape(Value buffer) {
  return cast<ShapedType>(buffer.getType()).getShape();
}

Type tile::getElementType(Value buffer) { return getElementTypeOrSelf(buffer); }

LayoutAttr tile::getLayout(Value fragment) {
  return cast<FragmentType>(getRoot(fragment).getType()).getLayout();
}

void tile::setLayout(Value root, const Layout &layout) {
  root.setType(FragmentType::get(getShape(root), getElementType(root),
                                 LayoutAttr::get(root.getContext(), layout)));
}

Type tile::getValueType(Type bufferOrElement) {
  Type element = getElementTypeOrSelf(bufferOrElement);
  if (auto integer = dyn_cast<IntegerType>(element))
    return IntegerType::get(element.getContext(), integer.getWidth());
  return element;
}

Type tile::getStorageType(Type bufferOrElement) {
  Type type = getValueType(bufferOrElement);
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

int64_t tile::getStorageBytes(Type bufferOrElement) {
  return getBitWidth(getStorageType(bufferOrElement)) / 8;
}

int64_t tile::getAllocatedBytes(Value root) {
  return ShapedType::getNumElements(getShape(root)) *
         getStorageBytes(root.getType());
}

int64_t tile::getSharedAlignment(Operation *op) {
  uint64_t bytes = kMaxAccessBytes;
  op->walk([&](AllocOp alloc) {
    bytes = std::max(bytes, alloc.getAlignment().value_or(0));
  });
  return static_cast<int64_t>(bytes);
}

MemRefType tile::getFlatType(Value root) {
  auto type = cast<ShapedType>(root.getType());
  Scope scope = getScope(root);
  int64_t size = ShapedType::kDynamic;
  if (scope == Scope::Fragment)
    size = getLayout(root).getValue().getCount(Level::Register);
  else if (scope != Scope::Global)
    size = type.getNumElements();
  return MemRefType::get(size, getStorageType(type), AffineMap(),
                         getMemorySpace(type.getContext(), scope));
}

Type tile::getReshapedType(Value buffer, ArrayRef<int64_t> shape) {
  if (auto type = dyn_cast<MemRefType>(buffer.getType()))
    return MemRefType::get(shape, type.getElementType(), AffineMap(),
                           type.getMemorySpace());
  return FragmentType::get(shape, getElementType(buffer));
}

std::string tile::formatShape(ArrayRef<int64_t> shape) {
  if (shape.empty())
    return "()";
  return llvm::join(llvm::map_range(shape,
                                    [](int64_t extent) {
                                      return ShapedType::isDynamic(extent)
                                                 ? "?"
                                                 : std::to_string(extent);
                                    }),
                    "x");
}

bool tile::mayBeEqual(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

/// Within these limits, no product of extents, strides and bytes overflows.
static LogicalResult verifySize(Operation *op, ShapedType type) {
  if (!type.hasRank() || type.getRank() > kMaxRank)
    return op->emitError() << "a buffer has at most " << kMaxRank
                           << " dimensions, but found " << type;
  auto count = [](int64_t n) -> uint64_t {
    return ShapedType::isDynamic(n) ? 1 : std::max<int64_t>(std::abs(n), 1);
  };
  uint64_t elements = 1;
  for (int64_t extent : type.getShape())
    elements = llvm::SaturatingMultiply(elements, count(extent));
  if (elements > kMaxSlots)
    return op->emitError("a buffer has at most 2^40 elements");

  auto memref = dyn_cast<MemRefType>(type);
  auto strided =
      memref ? dyn_cast<StridedLayoutAttr>(memref.getLayout()) : nullptr;
  if (!strided)
    return success();
  uint64_t span = count(strided.getOffset());
  for (auto [extent, stride] : llvm::zip(type.getShape(), strided.getStrides()))
    span =
        std::max(span, llvm::SaturatingMultiply(count(extent), count(stride)));
  if (span > kMaxSlots)
    return op->emitError() << "a buffer spans at most 2^40 elements, but found "
                           << type;
  return success();
}

LogicalResult tile::verifyBuffer(Operation *op, Value buffer) {
  Value root = getRoot(buffer);
  if (isView(root))
    return emitError(root.getLoc(), "a buffer cannot be a view of itself");
  bool isGlobal = getScope(root) == Scope::Global;
  if (isGlobal
          ? !getArgumentInfo(root) &&
                !isa_and_nonnull<WorkspaceOp, TableOp>(root.getDefiningOp())
          : !root.getDefiningOp<AllocOp>()) {
    InFlightDiagnostic diagnostic =
        op->emitError("expected a global argument, a 'tile.alloc', or a "
                      "'tile.view', 'memref.subview' or 'memref.cast' of one");
    diagnostic.attachNote(root.getLoc()) << "the buffer comes from here";
    return diagnostic;
  }
  for (Value view = buffer;; view = view.getDefiningOp()->getOperand(0)) {
    if (failed(verifySize(op, cast<ShapedType>(view.getType()))))
      return failure();
    if (view == root)
      break;
  }
  if (!isElementType(getElementType(buffer)))
    return op->emitError() << getElementType(buffer)
                           << " is not an element type";
  return success();
}

void tile::noteOrigin(InFlightDiagnostic &diagnostic, Value buffer) {
  Value root = getRoot(buffer);
  diagnostic.attachNote(root.getLoc())
      << "'" << getBufferName(root) << "' is "
      << (root.getDefiningOp() ? "allocated" : "declared") << " here";
}
