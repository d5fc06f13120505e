//===- Assembly.cpp - Inline PTX in the LLVM dialect ----------------------===//

#include "Patterns.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tile/Conversion/InlinePTX.h"
#include "tile/Dialect/Ops.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;
using Role = InlinePTX::Role;

static void callIntrinsic(ImplicitLocOpBuilder &b, StringRef name) {
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.nvvm." + name),
                                ValueRange());
}

/// The registers that hold a converted value, as its constraints say.
static SmallVector<Value> splitData(ImplicitLocOpBuilder &b, Value value,
                                    StringRef constraints) {
  if (constraints == "h")
    return {LLVM::BitcastOp::create(b, b.getI16Type(), value)};
  if (!isa<VectorType>(value.getType()))
    return {value};
  auto count = static_cast<int32_t>(constraints.size());
  Value vector =
      LLVM::BitcastOp::create(b, VectorType::get(count, b.getI32Type()), value);
  SmallVector<Value> words;
  for (int32_t word = 0; word < count; ++word)
    words.push_back(LLVM::ExtractElementOp::create(
        b, vector, LLVM::ConstantOp::create(b, b.getI32IntegerAttr(word))));
  return words;
}

/// The type in which assembly gives a value with these constraints.
static Type getOutputType(Builder &b, Type type, StringRef constraints) {
  if (constraints == "h")
    return b.getI16Type();
  if (!isa<VectorType>(type))
    return type;
  if (constraints.size() == 1)
    return b.getI32Type();
  return LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(constraints.size(), b.getI32Type()));
}

static Value joinData(ImplicitLocOpBuilder &b, Value output, Type type) {
  if (auto words = dyn_cast<LLVM::LLVMStructType>(output.getType())) {
    auto count = static_cast<int32_t>(words.getBody().size());
    Value vector =
        LLVM::PoisonOp::create(b, VectorType::get(count, b.getI32Type()));
    for (int32_t word = 0; word < count; ++word) {
      Value bits = LLVM::ExtractValueOp::create(b, output, word);
      vector = LLVM::InsertElementOp::create(
          b, vector, bits,
          LLVM::ConstantOp::create(b, b.getI32IntegerAttr(word)));
    }
    output = vector;
  }
  return LLVM::BitcastOp::create(b, type, output);
}

namespace {

class AssemblyLowering : public ConvertToLLVMPattern {
public:
  AssemblyLowering(StringRef root, const LLVMTypeConverter &converter)
      : ConvertToLLVMPattern(root, &converter.getContext(), converter,
                             kOwnBenefit) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> converted,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    // Unlike assembly, an intrinsic tells LLVM that a warp must stay together.
    if (auto arrive = dyn_cast<ClusterArriveOp>(op))
      callIntrinsic(b, arrive.getRelaxed()
                           ? "barrier.cluster.arrive.relaxed.aligned"
                           : "barrier.cluster.arrive.aligned");
    else if (isa<ClusterWaitOp>(op))
      callIntrinsic(b, "barrier.cluster.wait.aligned");
    else if (Value result = emit(b, op, converted)) {
      rewriter.replaceOp(op, result);
      return success();
    }
    rewriter.eraseOp(op);
    return success();
  }

private:
  SmallVector<Value> getRegisters(ImplicitLocOpBuilder &b, Type type, Role role,
                                  ArrayRef<Value> from) const {
    std::string constraints = InlinePTX::getConstraints(role, type);
    if (role == Role::Data)
      return splitData(b, from[0], constraints);
    if (role == Role::Map)
      return {from[0]};
    if (role == Role::Word && type.isIndex())
      return {LLVM::TruncOp::create(b, b.getI32Type(), from[0])};
    if (role == Role::Word)
      return {LLVM::ZExtOp::create(b, b.getI32Type(), from[0])};
    // A copy that reads nothing may point anywhere.
    Value address = createAddress(
        b, b.getLoc(),
        typeConverter->convertType(cast<MemRefType>(type).getElementType()),
        from[0], from[1], /*isAccessed=*/false);
    if (constraints == "r")
      address = LLVM::PtrToIntOp::create(b, b.getI32Type(), address);
    return {address};
  }

  struct Word {
    Value address;
    Type type;
    bool isRead;
  };

  SmallVector<Word> listHeldWords(ImplicitLocOpBuilder &b, Operation *op,
                                  const InlinePTX &ptx,
                                  ArrayRef<Value> converted) const {
    SmallVector<Word> words;
    for (const InlinePTX::Held &held : ptx.held) {
      Type element = getElementType(op->getOperand(held.position));
      Value first = converted[held.position];
      if (held.hasOffset)
        first =
            createAddress(b, b.getLoc(), element, first,
                          converted[held.position + 1], /*isAccessed=*/true);
      Type type = element.isF32() ? element : b.getI32Type();
      for (int32_t word : llvm::seq<int32_t>(held.words))
        words.push_back({LLVM::GEPOp::create(b, first.getType(), type, first,
                                             ArrayRef<LLVM::GEPArg>{word}),
                         type, held.isRead});
    }
    return words;
  }

  /// Returns the result, if the assembly has one.
  Value emit(ImplicitLocOpBuilder &b, Operation *op,
             ArrayRef<Value> converted) const {
    InlinePTX ptx = *InlinePTX::get(op, Architecture::of(op));
    SmallVector<std::string> constraints;
    SmallVector<Type, 1> results;
    if (ptx.hasResult) {
      Type type = op->getResult(0).getType();
      std::string letters = InlinePTX::getConstraints(Role::Data, type);
      for (char letter : letters)
        constraints.push_back({'=', letter});
      results.push_back(getOutputType(b, type, letters));
    }
    SmallVector<Word> held = listHeldWords(b, op, ptx, converted);
    for (const Word &word : held)
      constraints.push_back(word.type.isF32() ? "=f" : "=r");
    if (!held.empty())
      results.push_back(
          held.size() == 1
              ? held.front().type
              : LLVM::LLVMStructType::getLiteral(
                    b.getContext(),
                    llvm::map_to_vector(held, std::mem_fn(&Word::type))));
    SmallVector<Value> registers;
    for (auto [name, role, position] : ptx.operands) {
      Type type = op->getOperand(position).getType();
      for (char letter : InlinePTX::getConstraints(role, type))
        constraints.emplace_back(1, letter);
      registers.append(
          getRegisters(b, type, role, converted.drop_front(position)));
    }
    for (auto [number, word] : llvm::enumerate(held)) {
      if (word.isRead) {
        constraints.push_back(std::to_string(number));
        registers.push_back(LLVM::LoadOp::create(b, word.type, word.address));
      }
    }
    if (ptx.clobbersMemory)
      constraints.push_back("~{memory}");

    std::string text = llvm::join(ptx.lines, "\n\t");
    llvm::replace(text, '%', '$');
    auto assembly = LLVM::InlineAsmOp::create(
        b, results, registers, text, llvm::join(constraints, ","),
        /*has_side_effects=*/true, /*is_align_stack=*/false,
        LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
    for (auto [number, word] : llvm::enumerate(held))
      LLVM::StoreOp::create(
          b,
          held.size() == 1
              ? assembly.getRes()
              : LLVM::ExtractValueOp::create(b, assembly.getRes(),
                                             static_cast<int64_t>(number)),
          word.address);
    if (!ptx.hasResult)
      return nullptr;
    return joinData(b, assembly.getRes(), op->getResult(0).getType());
  }
};

} // namespace

template <typename... Ops>
static void addLowerings(const LLVMTypeConverter &converter,
                         RewritePatternSet &patterns) {
  (patterns.add<AssemblyLowering>(Ops::getOperationName(), converter), ...);
}

void tile::populateAssemblyPatterns(const LLVMTypeConverter &converter,
                                    RewritePatternSet &patterns) {
  addLowerings<RmwOp, AtomicLoadOp, AtomicStoreOp, FenceOp, PrefetchOp,
               ClusterArriveOp, ClusterWaitOp, ClusterStoreOp, ClusterSendOp,
               MBarrierInitOp, MBarrierWaitOp, AsyncCopyOp, AsyncCommitOp,
               AsyncWaitOp, LdMatrixOp, MmaOp, MBarrierArriveOp, WgmmaOp,
               WgmmaFenceOp, WgmmaWaitOp, ProxyFenceOp, PartialBarrierOp,
               SetRegistersOp, TensorLoadOp, TensorStoreOp, TensorWaitOp>(
      converter, patterns);
}
