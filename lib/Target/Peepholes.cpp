//===- Peepholes.cpp - Rewrites for ptxas's sake --------------------------===//
//
// Each takes an instruction, and returns what replaces it, or null.
//
//===----------------------------------------------------------------------===//

#include "Peepholes.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// PTX on two words that LLVM cannot rewrite.
static Value *createOpaque(IRBuilder<> &builder, StringRef ptx, Value *left,
                           Value *right) {
  Type *word = builder.getInt32Ty();
  auto *assembly = InlineAsm::get(FunctionType::get(word, {word, word}, false),
                                  ptx, "=r,r,r",
                                  /*hasSideEffects=*/false);
  return builder.CreateCall(assembly, {builder.CreateSExtOrTrunc(left, word),
                                       builder.CreateSExtOrTrunc(right, word)});
}

/// From sm_90 on, ptxas drops the negation of an operand when it fuses two
/// signed minima or maxima. It does not look through a permutation of bytes,
/// though this one leaves each in its place.
static Value *hideNegation(IRBuilder<> &builder, Instruction &negation) {
  Type *type = negation.getType();
  Value *operand = nullptr;
  if (!type->isIntegerTy() || type->getIntegerBitWidth() > 32 ||
      !match(&negation, m_Neg(m_Value(operand))))
    return nullptr;
  Value *hidden =
      createOpaque(builder, "sub.s32 $0, $1, $2; prmt.b32 $0, $0, 0, 0x3210;",
                   builder.getInt32(0), operand);
  return builder.CreateTrunc(hidden, type);
}

/// Indices have 64 bits, and comparing those takes two instructions.
static Value *narrowComparison(IRBuilder<> &builder, Instruction &instruction) {
  auto *comparison = dyn_cast<ICmpInst>(&instruction);
  auto fitsWord = [&](Value *operand) {
    return operand->getType()->isIntegerTy(64) &&
           ComputeMaxSignificantBits(operand, instruction.getDataLayout()) <=
               32;
  };
  if (!comparison || !all_of(comparison->operand_values(), fitsWord))
    return nullptr;
  Type *word = builder.getInt32Ty();
  Value *left = builder.CreateTrunc(comparison->getOperand(0), word);
  Value *right = builder.CreateTrunc(comparison->getOperand(1), word);
  return builder.CreateICmp(comparison->getPredicate(), left, right);
}

/// LLVM turns the sum of a thread's offset and a register's into an `or`, which
/// must share a unit with the comparisons and selections that use it.
static Value *restoreAddition(IRBuilder<> &builder, Instruction &position) {
  Value *base = nullptr;
  Constant *offset = nullptr;
  auto takesLowWord = [](User *user) {
    return isa<TruncInst>(user) && user->getType()->isIntegerTy(32) &&
           all_of(user->users(), IsaPred<ICmpInst, SelectInst>);
  };
  if (!position.getType()->isIntegerTy(64) ||
      !match(&position, m_DisjointOr(m_Value(base), m_Constant(offset))) ||
      !all_of(position.users(), takesLowWord))
    return nullptr;
  return builder.CreateZExt(
      createOpaque(builder, "add.s32 $0, $1, $2;", base, offset),
      position.getType());
}

/// The call whose low byte `byte` is, if it rounds a pair of floats to f8.
static IntrinsicInst *getF8Rounding(Value *byte) {
  Value *pair = nullptr;
  auto *call = match(byte, m_Trunc(m_Value(pair)))
                   ? dyn_cast<IntrinsicInst>(pair)
                   : nullptr;
  bool rounds = call && byte->getType()->isIntegerTy(8) &&
                is_contained({Intrinsic::nvvm_ff_to_e4m3x2_rn,
                              Intrinsic::nvvm_ff_to_e5m2x2_rn},
                             call->getIntrinsicID());
  return rounds ? call : nullptr;
}

/// One instruction rounds two neighbours of a vector. ptxas finds such pairs
/// for 16-bit floats, but not for f8.
static Value *pairF8Roundings(IRBuilder<> &builder, Instruction &insertion) {
  Value *vector = nullptr, *lowByte = nullptr, *highByte = nullptr;
  uint64_t lowPlace = 0, highPlace = 0;
  if (!match(&insertion,
             m_InsertElt(m_InsertElt(m_Value(vector), m_Value(lowByte),
                                     m_ConstantInt(lowPlace)),
                         m_Value(highByte), m_ConstantInt(highPlace))))
    return nullptr;
  unsigned bytes = cast<FixedVectorType>(vector->getType())->getNumElements();
  IntrinsicInst *low = getF8Rounding(lowByte), *high = getF8Rounding(highByte);
  if (bytes % 2 != 0 || lowPlace % 2 != 0 || highPlace != lowPlace + 1 ||
      !low || !high || low->getIntrinsicID() != high->getIntrinsicID())
    return nullptr;

  Value *pair =
      builder.CreateCall(low->getCalledFunction(),
                         {high->getArgOperand(1), low->getArgOperand(1)});
  Value *pairs = builder.CreateBitCast(
      vector, FixedVectorType::get(pair->getType(), bytes / 2));
  return builder.CreateBitCast(
      builder.CreateInsertElement(pairs, pair, lowPlace / 2),
      vector->getType());
}

void mlir::tile::applyPeepholes(Function &function) {
  for (auto *rewrite :
       {hideNegation, narrowComparison, restoreAddition, pairF8Roundings}) {
    SmallVector<WeakTrackingVH> replaced;
    for (Instruction &instruction : instructions(function)) {
      IRBuilder<> builder(&instruction);
      if (llvm::Value *better = rewrite(builder, instruction)) {
        instruction.replaceAllUsesWith(better);
        replaced.emplace_back(&instruction);
      }
    }
    RecursivelyDeleteTriviallyDeadInstructions(replaced);
  }
}
