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

/// What has the same low byte.
static Value *skipTruncation(Value *value) {
  auto *truncation = dyn_cast<TruncInst>(value);
  return truncation ? truncation->getOperand(0) : value;
}

static bool areF8Roundings(Value *low, Value *high) {
  auto *first = dyn_cast<IntrinsicInst>(skipTruncation(low));
  auto *second = dyn_cast<IntrinsicInst>(skipTruncation(high));
  return first && second &&
         first->getIntrinsicID() == second->getIntrinsicID() &&
         is_contained(
             {Intrinsic::nvvm_ff_to_e4m3x2_rn, Intrinsic::nvvm_ff_to_e5m2x2_rn},
             first->getIntrinsicID());
}

static Value *createF8Pair(IRBuilder<> &builder, Value *low, Value *high) {
  auto *first = cast<CallInst>(skipTruncation(low));
  auto *second = cast<CallInst>(skipTruncation(high));
  return builder.CreateCall(
      first->getCalledFunction(),
      {second->getArgOperand(1), first->getArgOperand(1)});
}

/// Both bytes in one half word, if they are rounded floats. LLVM merges the
/// stores of a whole tile and of a ragged one, so they may come by two paths.
static Value *roundTogether(IRBuilder<> &builder, Value *low, Value *high) {
  if (areF8Roundings(low, high))
    return createF8Pair(builder, low, high);
  auto *lows = dyn_cast<PHINode>(skipTruncation(low));
  auto *highs = dyn_cast<PHINode>(skipTruncation(high));
  if (!lows || !highs || lows->getParent() != highs->getParent() ||
      !all_of(lows->blocks(), [&](BasicBlock *path) {
        return count(lows->blocks(), path) == 1 &&
               areF8Roundings(lows->getIncomingValueForBlock(path),
                              highs->getIncomingValueForBlock(path));
      }))
    return nullptr;
  PHINode *pair = IRBuilder<>(lows).CreatePHI(builder.getInt16Ty(),
                                              lows->getNumIncomingValues());
  for (BasicBlock *path : lows->blocks()) {
    IRBuilder<> atEnd(path->getTerminator());
    pair->addIncoming(createF8Pair(atEnd, lows->getIncomingValueForBlock(path),
                                   highs->getIncomingValueForBlock(path)),
                      path);
  }
  return pair;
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
  if (!lowByte->getType()->isIntegerTy(8) || bytes % 2 != 0 ||
      lowPlace % 2 != 0 || highPlace != lowPlace + 1)
    return nullptr;
  Value *pair = roundTogether(builder, lowByte, highByte);
  if (!pair)
    return nullptr;
  Value *pairs = builder.CreateBitCast(
      vector, FixedVectorType::get(pair->getType(), bytes / 2));
  return builder.CreateBitCast(
      builder.CreateInsertElement(pairs, pair, lowPlace / 2),
      vector->getType());
}

/// The value that the low byte of an integer was cut from, and its place there.
static std::pair<Value *, uint64_t> findByte(Value *value) {
  uint64_t place = 0;
  while (true) {
    Value *whole = nullptr;
    uint64_t number = 0;
    if (place == 0 && value->getType()->isIntegerTy(8) &&
        match(value, m_ExtractElt(m_Value(whole), m_ConstantInt(number))))
      return {whole, number};
    bool isCut = (match(value, m_LShr(m_Value(whole), m_ConstantInt(number))) &&
                  number % 8 == 0) ||
                 (place == 0 &&
                  match(value, m_And(m_Value(whole), m_SpecificInt(255)))) ||
                 match(value, m_CombineOr(m_Trunc(m_Value(whole)),
                                          m_ZExt(m_Value(whole))));
    if (!isCut)
      return {value, place};
    uint64_t next = place + (isa<LShrOperator>(value) ? number / 8 : 0);
    if (8 * (next + 1) > whole->getType()->getIntegerBitWidth())
      return {value, place};
    std::tie(value, place) = std::pair(whole, next);
  }
}

/// One instruction widens two neighbours, straight from their half word.
static Value *pairF8Extensions(IRBuilder<> &builder, Instruction &extraction) {
  Value *halves = nullptr;
  if (!match(&extraction, m_ExtractElt(m_Value(halves), m_Zero())))
    return nullptr;
  auto *extension = dyn_cast<IntrinsicInst>(halves);
  if (!extension || !is_contained({Intrinsic::nvvm_e4m3x2_to_f16x2_rn,
                                   Intrinsic::nvvm_e5m2x2_to_f16x2_rn},
                                  extension->getIntrinsicID()))
    return nullptr;
  auto [whole, place] = findByte(extension->getArgOperand(0));
  uint64_t bits = whole->getType()->getPrimitiveSizeInBits();
  if (bits % 16 != 0 || 8 * place >= bits)
    return nullptr;
  Value *pair = builder.CreateBitCast(
      whole, FixedVectorType::get(builder.getInt16Ty(), bits / 16));
  pair = builder.CreateExtractElement(pair, place / 2);
  return builder.CreateExtractElement(
      builder.CreateCall(extension->getCalledFunction(), pair), place % 2);
}

void mlir::tile::applyPeepholes(Function &function) {
  for (auto *rewrite : {hideNegation, narrowComparison, restoreAddition,
                        pairF8Roundings, pairF8Extensions}) {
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
