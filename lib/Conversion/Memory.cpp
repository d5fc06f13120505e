//===- Memory.cpp - Flat buffers as bare pointers -------------------------===//
//
// Upstream passes a memref as a bare pointer only if its shape is static, and
// otherwise builds descriptors that a flat buffer has no use for.
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Conversion/Flags.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Ops.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace mlir;
using namespace mlir::tile;
using namespace llvm::NVPTXAS;

static constexpr StringLiteral kSharedSymbol = "shared_memory";

static AddressSpace getAddressSpace(MemRefType type) {
  Scope scope = getScope(type);
  if (scope == Scope::Shared)
    return ADDRESS_SPACE_SHARED;
  return scope == Scope::Private ? ADDRESS_SPACE_GENERIC : ADDRESS_SPACE_GLOBAL;
}

static Type getPointerType(MemRefType type) {
  return LLVM::LLVMPointerType::get(type.getContext(), getAddressSpace(type));
}

static NamedAttrList getPointerAttributes(gpu::GPUFuncOp kernel,
                                          unsigned index) {
  using LLVM::LLVMDialect;
  ArgumentInfo info = ArgumentInfo::get(kernel, index);
  Builder builder(kernel);
  NamedAttrList attributes;
  attributes.set(LLVMDialect::getAlignAttrName(),
                 builder.getI64IntegerAttr(info.alignment));
  // With both of these, LLVM loads through the read-only cache.
  if (isRestricted(kernel, index))
    attributes.set(LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());
  if (info.readOnly)
    attributes.set(LLVMDialect::getReadonlyAttrName(), builder.getUnitAttr());
  return attributes;
}

/// A tensor map is 128 bytes that stay where the parameters are. No other
/// parameter is a generic pointer.
void tile::passMapsByValue(LLVM::LLVMFuncOp kernel) {
  using LLVM::LLVMDialect;
  Builder builder(kernel);
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    if (type != builder.getType<LLVM::LLVMPointerType>())
      continue;
    kernel.setArgAttr(
        index, LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), 128)));
    kernel.setArgAttr(index, LLVMDialect::getAlignAttrName(),
                      builder.getI64IntegerAttr(64));
    kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                      builder.getUnitAttr());
  }
}

void tile::passBarePointers(gpu::GPUFuncOp kernel) {
  Block &body = kernel.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (BlockArgument argument : body.getArguments()) {
    unsigned index = argument.getArgNumber();
    NamedAttrList attributes;
    if (Type type = argument.getType(); isa<MemRefType, TensorMapType>(type)) {
      auto flat = dyn_cast<MemRefType>(type);
      if (flat)
        attributes = getPointerAttributes(kernel, index);
      argument.setType(flat ? getPointerType(flat)
                            : builder.getType<LLVM::LLVMPointerType>());
      auto buffer = UnrealizedConversionCastOp::create(
          builder, argument.getLoc(), type, argument);
      argument.replaceAllUsesExcept(buffer.getResult(0), buffer);
    }
    kernel.setArgAttrs(index, attributes.getDictionary(kernel.getContext()));
  }
  kernel.setFunctionType(builder.getFunctionType(body.getArgumentTypes(), {}));
}

/// The block's dynamic shared memory, declared on first use.
static LLVM::GlobalOp getSharedMemory(OpBuilder &builder, Operation *user) {
  auto module = user->getParentOfType<gpu::GPUModuleOp>();
  if (auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedSymbol))
    return global;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(module.getBody());
  return LLVM::GlobalOp::create(
      builder, module.getLoc(),
      LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kSharedSymbol, Attribute(),
      getSharedAlignment(module), ADDRESS_SPACE_SHARED);
}

/// Every access is aligned to its own size.
static unsigned getAccessBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return type.getIntOrFloatBitWidth() / 8;
  return vector.getNumElements() * getAccessBytes(vector.getElementType());
}

Value tile::createAddress(OpBuilder &builder, Location loc, Type element,
                          Value base, Value offset, bool isAccessed) {
  auto pointer = cast<LLVM::LLVMPointerType>(base.getType());
  // LLVM would reorder the terms of a sum, and then no longer find a constant
  // among them for the instruction to add. It leaves those of a pointer be.
  if (auto sum = offset.getDefiningOp<LLVM::AddOp>();
      sum && pointer.getAddressSpace() == ADDRESS_SPACE_SHARED) {
    base = createAddress(builder, loc, element, base, sum.getLhs(), false);
    return LLVM::GEPOp::create(builder, loc, pointer, element, base,
                               sum.getRhs());
  }
  return LLVM::GEPOp::create(builder, loc, pointer, element, base, offset,
                             isAccessed ? LLVM::GEPNoWrapFlags::inbounds
                                        : LLVM::GEPNoWrapFlags::none);
}

/// Whether it is a private buffer of 8-bit floats that a conversion stores to,
/// itself or by way of others.
static bool holdsRoundedBytes(Value buffer) {
  SetVector<Value> buffers;
  buffers.insert(buffer);
  for (size_t next = 0; next < buffers.size(); ++next) {
    Value current = buffers[next];
    if (getScope(current) != Scope::Private ||
        getElementType(current).getIntOrFloatBitWidth() != 8)
      continue;
    for (Operation *user : current.getUsers()) {
      auto store = dyn_cast<memref::StoreOp>(user);
      Operation *source = store ? store.getValue().getDefiningOp() : nullptr;
      if (isa_and_nonnull<arith::TruncFOp>(source))
        return true;
      if (auto load = dyn_cast_if_present<memref::LoadOp>(source))
        buffers.insert(load.getMemRef());
    }
  }
  return false;
}

/// LLVM may hold a short vector as one integer, and pack it by shifts. From
/// elements it stays a vector, whose neighbours one instruction then rounds.
static Value loadByElement(OpBuilder &b, Location loc, VectorType type,
                           Value address) {
  Type element = type.getElementType();
  Value vector = LLVM::PoisonOp::create(b, loc, type);
  for (int32_t place : llvm::seq<int32_t>(type.getNumElements())) {
    Value at = LLVM::GEPOp::create(b, loc, address.getType(), element, address,
                                   ArrayRef<LLVM::GEPArg>{place});
    Value value = LLVM::LoadOp::create(b, loc, element, at);
    vector = LLVM::InsertElementOp::create(
        b, loc, vector, value,
        LLVM::ConstantOp::create(b, loc, b.getI32IntegerAttr(place)));
  }
  return vector;
}

namespace {

struct AllocLowering : ConvertOpToLLVMPattern<AllocOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(AllocOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto type = dyn_cast<MemRefType>(op.getType());
    if (!type)
      return rewriter.notifyMatchFailure(op, "not a flat buffer");
    Location loc = op.getLoc();
    auto constant = [&](int64_t value) -> Value {
      return LLVM::ConstantOp::create(rewriter, loc, getIndexType(), value);
    };

    if (getAddressSpace(type) == ADDRESS_SPACE_SHARED) {
      Value base = LLVM::AddressOfOp::create(rewriter, loc,
                                             getSharedMemory(rewriter, op));
      rewriter.replaceOpWithNewOp<LLVM::GEPOp>(
          op, base.getType(), rewriter.getI8Type(), base,
          constant(op.getOffset().value_or(0)));
      return success();
    }
    Type element = typeConverter->convertType(type.getElementType());
    Value registers = LLVM::AllocaOp::create(
        rewriter, loc, getPointerType(type), element,
        constant(type.getNumElements()), kMaxAccessBytes);
    // Padding is computed with, and LLVM takes a branch on undef to be dead.
    LLVM::MemsetOp::create(
        rewriter, loc, registers,
        LLVM::ConstantOp::create(rewriter, loc, rewriter.getI8Type(), 0),
        constant(type.getNumElements() * getAccessBytes(element)),
        /*isVolatile=*/false);
    rewriter.replaceOp(op, registers);
    return success();
  }
};

struct TableLowering : ConvertOpToLLVMPattern<TableOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(TableOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto module = op->getParentOfType<gpu::GPUModuleOp>();
    auto elements = cast<DenseElementsAttr>(op.getElements());
    // LLVM has no 8-bit floats.
    Type bits = rewriter.getIntegerType(
        elements.getElementType().getIntOrFloatBitWidth());
    unsigned number = 0;
    SmallString<16> name = SymbolTable::generateSymbolName<16>(
        "table",
        [&](StringRef it) { return module.lookupSymbol(it) != nullptr; },
        number);
    rewriter.setInsertionPointToStart(module.getBody());
    auto global = LLVM::GlobalOp::create(
        rewriter, op.getLoc(), LLVM::LLVMArrayType::get(bits, elements.size()),
        /*isConstant=*/true, LLVM::Linkage::Internal, name,
        elements.bitcast(bits), kMaxAccessBytes, ADDRESS_SPACE_GLOBAL);
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<LLVM::AddressOfOp>(op, global);
    return success();
  }
};

struct AddressLowering
    : ConvertOpToLLVMPattern<memref::ExtractAlignedPointerAsIndexOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(memref::ExtractAlignedPointerAsIndexOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::PtrToIntOp>(op, getIndexType(),
                                                  adaptor.getSource());
    return success();
  }
};

/// Lowers a load or a store, of an element or a vector.
template <typename Op>
struct AccessLowering : ConvertOpToLLVMPattern<Op> {
  using ConvertOpToLLVMPattern<Op>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    constexpr bool kIsLoad = Op::template hasTrait<OpTrait::OneResult>();
    if (op.getIndices().size() != 1)
      return rewriter.notifyMatchFailure(op, "not a flat buffer");

    Value base = adaptor.getOperands()[kIsLoad ? 0 : 1];
    Value address = createAddress(
        rewriter, op.getLoc(),
        this->typeConverter->convertType(op.getMemRefType().getElementType()),
        base, adaptor.getIndices().front(), /*isAccessed=*/true);
    if constexpr (kIsLoad) {
      Type type = this->typeConverter->convertType(op.getType());
      if (auto vector = dyn_cast<VectorType>(type);
          vector && holdsRoundedBytes(op->getOperand(0)))
        rewriter.replaceOp(
            op, loadByElement(rewriter, op.getLoc(), vector, address));
      else
        rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, type, address,
                                                  getAccessBytes(type));
    } else {
      Value value = adaptor.getOperands().front();
      rewriter.replaceOpWithNewOp<LLVM::StoreOp>(
          op, value, address, getAccessBytes(value.getType()));
    }
    return success();
  }
};

} // namespace

void tile::populateMemoryPatterns(LLVMTypeConverter &converter,
                                  RewritePatternSet &patterns) {
  converter.addConversion(getPointerType);
  converter.addConversion([](TensorMapType type) -> Type {
    return LLVM::LLVMPointerType::get(type.getContext());
  });
  // Upstream's way back from a pointer would build a descriptor.
  converter.addSourceMaterialization(
      [](OpBuilder &builder, MemRefType type, ValueRange inputs, Location loc) {
        return UnrealizedConversionCastOp::create(builder, loc, type, inputs)
            .getResult(0);
      });
  patterns.add<AllocLowering, TableLowering, AddressLowering,
               AccessLowering<memref::LoadOp>, AccessLowering<memref::StoreOp>,
               AccessLowering<vector::LoadOp>, AccessLowering<vector::StoreOp>>(
      converter, kOwnBenefit);
}
