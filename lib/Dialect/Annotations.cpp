//===- Annotations.cpp - Our attributes on upstream ops -------------------===//

#include "tile/Dialect/Annotations.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"
#include "tile/Layout/Pairwise.h"

using namespace mlir;
using namespace mlir::tile;

ArgumentInfo ArgumentInfo::get(BlockArgument argument) {
  return get(cast<FunctionOpInterface>(argument.getOwner()->getParentOp()),
             argument.getArgNumber());
}

ArgumentInfo ArgumentInfo::get(FunctionOpInterface function, unsigned index) {
  ArgumentInfo info;
  auto name = function.getArgAttrOfType<StringAttr>(index, kNameAttr);
  info.name = name ? name.str() : "arg" + std::to_string(index);

  auto type = dyn_cast<MemRefType>(function.getArgumentTypes()[index]);
  if (!type)
    return info;

  info.dims.resize(type.getRank());
  if (auto dims = function.getArgAttrOfType<ArrayAttr>(index, kDimsAttr))
    for (unsigned dim = 0; dim < type.getRank(); ++dim)
      if (type.isDynamicDim(dim))
        info.dims[dim] = cast<StringAttr>(dims[type.getDynamicDimIndex(dim)]);

  auto getNumbers = [&](StringRef key, int64_t otherwise) {
    if (auto given = function.getArgAttrOfType<DenseI64ArrayAttr>(index, key))
      return SmallVector<int64_t>(given.asArrayRef());
    return SmallVector<int64_t>(type.getRank(), otherwise);
  };
  info.extentMultiples = getNumbers(kExtentMultiplesAttr, 1);
  info.extentBounds = getNumbers(kExtentBoundsAttr, 0);
  info.extentMinima = getNumbers(kExtentMinimaAttr, 0);
  info.strideMultiples = getNumbers(kStrideMultiplesAttr, 1);

  if (auto align = function.getArgAttrOfType<IntegerAttr>(index, kAlignAttr))
    info.alignment = align.getInt();
  info.mayAlias = function.getArgAttr(index, kMayAliasAttr) != nullptr;
  info.readOnly = function.getArgAttr(index, kReadOnlyAttr) != nullptr;
  return info;
}

static InFlightDiagnostic emitExpected(Location loc, NamedAttribute attribute) {
  return emitError(loc) << "expected '" << attribute.getName().strref()
                        << "' to be ";
}

static InFlightDiagnostic emitUnknown(Location loc, NamedAttribute attribute) {
  return emitError(loc) << "'" << attribute.getName().strref()
                        << "' has no meaning here";
}

static std::optional<int64_t> getInteger(Attribute value) {
  auto integer = dyn_cast<IntegerAttr>(value);
  if (!integer || !integer.getType().isSignlessInteger(64))
    return std::nullopt;
  return integer.getInt();
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  Location loc = op->getLoc();
  if (name == kArchAttr && isa<ModuleOp>(op)) {
    if (!isa<StringAttr>(value))
      return emitExpected(loc, attribute) << "a string";
    if (auto error = Architecture::parse(cast<StringAttr>(value)).takeError())
      return emitError(loc, toString(std::move(error)));
    return success();
  }
  if ((name == kLargestClusterAttr || name == kMultiprocessorsAttr) &&
      isa<ModuleOp>(op)) {
    if (getInteger(value).value_or(0) < 1)
      return emitExpected(loc, attribute) << "a positive number";
    return success();
  }
  if (name == kPortableAttr && isa<ModuleOp>(op)) {
    if (!isa<UnitAttr>(value))
      return emitExpected(loc, attribute) << "no value";
    return success();
  }
  if (name == kCandidatesAttr && isa<ModuleOp>(op)) {
    if (!isa<DenseI64ArrayAttr>(value))
      return emitExpected(loc, attribute) << "an array<i64>";
    return success();
  }
  if ((name == kStartsEarlyAttr || name == kCooperativeAttr) &&
      isa<LaunchOp, FunctionOpInterface>(op)) {
    if (!isa<UnitAttr>(value))
      return emitExpected(loc, attribute) << "no value";
    return success();
  }
  if (name == kSharedBytesAttr && isa<LaunchOp, gpu::GPUFuncOp>(op)) {
    if (getInteger(value).value_or(-1) < 0)
      return emitExpected(loc, attribute) << "a number of bytes";
    return success();
  }
  if (name == kResidentBlocksAttr && isa<LaunchOp, gpu::GPUFuncOp>(op)) {
    if (int64_t blocks = getInteger(value).value_or(0);
        blocks < 1 || blocks > 16)
      return emitExpected(loc, attribute) << "a number from 1 to 16";
    return success();
  }
  bool isScheduled = isa<FusionOp, LaunchOp>(op) || isWholeTensorOp(op);
  if (name == kScheduleAttr && isScheduled) {
    if (!isa<ScheduleAttr>(value))
      return emitExpected(loc, attribute) << "a #tile.schedule";
    return success();
  }
  if ((name == kReasonAttr && isScheduled) ||
      (name == kNameAttr && isa<ReduceOp, ReduceBeginOp, ScanOp>(op))) {
    if (!isa<StringAttr>(value))
      return emitExpected(loc, attribute) << "a string";
    return success();
  }
  if (name == kPairwiseAttr && !isScheduled &&
      isa<ReduceOp, ReduceBeginOp, ScanOp>(op)) {
    if (!llvm::is_contained({int64_t{1}, kPairwiseRun}, getInteger(value)))
      return emitExpected(loc, attribute) << "1 or " << kPairwiseRun;
    return success();
  }
  if (name == kAlignAttr && isa<StridedViewOp>(op)) {
    if (getInteger(value) != kMaxAccessBytes)
      return emitExpected(loc, attribute) << kMaxAccessBytes;
    return success();
  }
  if (name == kMostTilesAttr && isa<ReduceBeginOp>(op)) {
    if (getInteger(value).value_or(0) < 1)
      return emitExpected(loc, attribute) << "a positive number";
    return success();
  }
  if (name == kUnrollAttr && isa<scf::ForOp>(op)) {
    if (!isa<UnitAttr>(value) && getInteger(value).value_or(0) < 1)
      return emitExpected(loc, attribute) << "a positive number, or bare";
    return success();
  }
  if (name == kTripsApartAttr && isa<scf::ForOp>(op))
    return success();
  if (name == kStagesAttr && isa<scf::ForOp>(op)) {
    if (int64_t stages = getInteger(value).value_or(0);
        stages < 1 || stages > kMaxStages)
      return emitExpected(loc, attribute)
             << "a number from 1 to " << kMaxStages;
    return success();
  }
  return emitUnknown(loc, attribute);
}

static LogicalResult verifyBufferAttribute(Location loc, MemRefType type,
                                           NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  if (name == kMayAliasAttr || name == kReadOnlyAttr || name == kResultAttr) {
    if (!isa<UnitAttr>(value))
      return emitExpected(loc, attribute) << "bare, without a value";
    return success();
  }
  if (name == kInitialAttr) {
    if (!isa<IntegerAttr, FloatAttr>(value) ||
        cast<TypedAttr>(value).getType() != getValueType(type))
      return emitExpected(loc, attribute)
             << "a number of type " << getValueType(type);
    return success();
  }
  if (name == kDimsAttr) {
    auto dims = dyn_cast<ArrayAttr>(value);
    if (!dims || dims.size() != type.getNumDynamicDims() ||
        !llvm::all_of(dims, llvm::IsaPred<StringAttr>))
      return emitExpected(loc, attribute)
             << "a list of strings, one for each of the "
             << type.getNumDynamicDims() << " dynamic extents";
    return success();
  }
  if (name == kAlignAttr) {
    int64_t bytes = getInteger(value).value_or(0);
    if (!isElementType(type.getElementType()) ||
        bytes < getStorageBytes(type) || !llvm::isPowerOf2_64(bytes))
      return emitExpected(loc, attribute)
             << "a power of two, and at least the size of an element";
    return success();
  }
  if (name == kExtentBoundsAttr || name == kExtentMinimaAttr) {
    auto bounds = dyn_cast<DenseI64ArrayAttr>(value);
    if (!bounds || bounds.size() != type.getRank() ||
        llvm::any_of(bounds.asArrayRef(), [](int64_t n) { return n < 0; }))
      return emitExpected(loc, attribute)
             << "an array<i64> of " << type.getRank()
             << " bounds, with 0 for none";
    return success();
  }
  if (name == kExtentMultiplesAttr || name == kStrideMultiplesAttr) {
    auto multiples = dyn_cast<DenseI64ArrayAttr>(value);
    if (!multiples || multiples.size() != type.getRank() ||
        llvm::any_of(multiples.asArrayRef(), [](int64_t n) { return n < 1; }))
      return emitExpected(loc, attribute)
             << "an array<i64> of " << type.getRank() << " positive numbers";
    return success();
  }
  return emitUnknown(loc, attribute);
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned index,
                                                    NamedAttribute attribute) {
  auto function = cast<FunctionOpInterface>(op);
  // The body has not been verified yet.
  Location loc = index < function.getFunctionBody().getNumArguments()
                     ? function.getArgument(index).getLoc()
                     : op->getLoc();
  if (attribute.getName() == kNameAttr) {
    if (!isa<StringAttr>(attribute.getValue()))
      return emitExpected(loc, attribute) << "a string";
    return success();
  }
  if (auto type = dyn_cast<MemRefType>(function.getArgumentTypes()[index]))
    return verifyBufferAttribute(loc, type, attribute);
  return emitUnknown(loc, attribute);
}
