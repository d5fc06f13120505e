//===- Decode.cpp - From the thread IR to a Program -----------------------===//

#include "Arithmetic.h"
#include "DecodeThreadOps.h"
#include "ProgramBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Format.h"
#include "tile/Dialect/Ops.h"
#include "tile/Simulator/Simulator.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;

/// Registers may allow fewer, which only the GPU's own compiler can tell.
static uint64_t countResidentBlocks(const Architecture &arch,
                                    const Program &program) {
  constexpr uint64_t kMostBlocksEach = 32;
  uint64_t each =
      std::min(kMostBlocksEach,
               static_cast<uint64_t>(arch.residentThreads) / program.threads);
  if (program.sharedBytes > 0)
    each = std::min(each, arch.maxSharedBytes / program.sharedBytes);
  return each * arch.multiprocessors;
}

namespace {

// Far beyond any GPU. They bound the memory that a block takes here.
constexpr int64_t kMaxSharedBytes = 1 << 20;
constexpr int64_t kMaxPrivateElements = 1 << 14;

Error refuse(Operation *op, const Twine &message) {
  return llvm::createStringError(describe(op->getLoc()) +
                                 ": error: " + message);
}

Error refuseOp(Operation *op, const Twine &detail = "") {
  return refuse(op, "'" + op->getName().getStringRef() + "'" + detail +
                        " is not in the thread IR");
}

bool isScalar(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, getWidth(type));
  return isa<IndexType, Float64Type, Float32Type, Float16Type, BFloat16Type,
             Float8E4M3FNType, Float8E5M2Type>(type);
}

bool isValue(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return isScalar(type);
  return vector.getRank() == 1 && !vector.isScalable() &&
         isScalar(vector.getElementType()) &&
         llvm::isPowerOf2_64(vector.getNumElements()) &&
         vector.getNumElements() <= kMaxAccessBytes * 8 / getWidth(type);
}

bool isFlatBuffer(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.getRank() == 1 && buffer.getLayout().isIdentity() &&
         isScalar(buffer.getElementType()) && getWidth(type) >= 8;
}

uint64_t getBits(Attribute scalar) {
  if (auto integer = dyn_cast<IntegerAttr>(scalar))
    return integer.getValue().getZExtValue();
  return cast<FloatAttr>(scalar).getValue().bitcastToAPInt().getZExtValue();
}

class Decoder : public ProgramBuilder {
public:
  explicit Decoder(Program &program) : ProgramBuilder(program) {}

  Error decodeKernel(gpu::GPUFuncOp function) {
    program.name = function.getName();
    if (Error error = decodeResources(function))
      return error;
    if (function->hasAttr(kCooperativeAttr))
      program.residentBlocks =
          countResidentBlocks(Architecture::of(function), program);
    if (Error error = decodeParameters(function))
      return error;
    if (Error error = decodeBody(function.getBody()))
      return error;
    emit(function, {.opcode = Opcode::Return});
    if (program.instructions.size() >> Program::kInstructionBits)
      return refuse(function, "the kernel is too long to simulate");
    return Error::success();
  }

private:
  Error decodeResources(gpu::GPUFuncOp function) {
    ArrayRef<int32_t> size =
        function.getKnownBlockSize().value_or(ArrayRef<int32_t>());
    if (size.size() != 3 || size[0] <= 0 || size[0] % kLanes != 0 ||
        size[0] > 1 << Program::kThreadBits || size[1] != 1 || size[2] != 1)
      return refuse(function, "a kernel's 'known_block_size' must be 1 to 32 "
                              "whole warps along x");
    program.threads = size[0];

    if (auto bytes = function->getAttrOfType<IntegerAttr>(kSharedBytesAttr))
      program.sharedBytes = bytes.getValue().getLimitedValue();
    if (program.sharedBytes > kMaxSharedBytes)
      return refuse(function, formatv("a kernel may take {0} bytes of shared "
                                      "memory, but this one takes {1}",
                                      kMaxSharedBytes, program.sharedBytes));
    if (!function.getBody().hasOneBlock() ||
        function.front().getNumArguments() != function.getNumArguments())
      return refuseOp(function, " with attributions or several blocks");
    return Error::success();
  }

  Error decodeParameters(gpu::GPUFuncOp function) {
    for (BlockArgument argument : function.getArguments()) {
      auto info = ArgumentInfo::get(argument);
      Type type = argument.getType();
      if (isScalar(type)) {
        program.parameters.push_back({.name = info.name,
                                      .slot = define(argument),
                                      .width = getWidth(type)});
      } else if (isFlatBuffer(type)) {
        program.parameters.push_back({.name = info.name, .isBuffer = true});
        BufferInfo &buffer = addBuffer(argument, info.name);
        buffer.start = argument.getArgNumber();
        buffer.readOnly = info.readOnly;
      } else if (isa<TensorMapType>(type)) {
        program.parameters.push_back({.name = info.name, .isTensorMap = true});
      } else {
        return refuseOp(function, formatv(" with a parameter of {0}", type));
      }
    }
    return Error::success();
  }

  /// Leaves the terminator to the caller.
  Error decodeBody(Region &region) {
    for (Operation &op : region.front().without_terminator())
      if (Error error = decodeOp(&op))
        return error;
    return Error::success();
  }

  Error decodeOp(Operation *op) {
    if (auto alloc = dyn_cast<tile::AllocOp>(op))
      return decodeAlloc(alloc);
    if (auto table = dyn_cast<tile::TableOp>(op))
      return decodeTable(table);
    SmallVector<Type> defined(op->getResultTypes());
    for (Region &region : op->getRegions())
      llvm::append_range(defined, region.getArgumentTypes());
    for (Type type : defined)
      if (!isValue(type))
        return refuseOp(op, formatv(" with a value of {0}", type));

    return llvm::TypeSwitch<Operation *, Error>(op)
        .Case<arith::ConstantOp, arith::BitcastOp, vector::ExtractOp,
              gpu::ThreadIdOp, gpu::BlockIdOp, gpu::BarrierOp, gpu::ShuffleOp,
              gpu::SubgroupReduceOp, gpu::ClusterBlockIdOp, gpu::PrintfOp,
              scf::IfOp, scf::ForOp, scf::WhileOp,
              memref::ExtractAlignedPointerAsIndexOp>(
            [&](auto known) { return decode(known); })
        .Case<memref::LoadOp, vector::LoadOp>([&](auto) {
          emit(op, getLoad(Opcode::Load, op));
          return Error::success();
        })
        .Case<memref::StoreOp, vector::StoreOp>([&](auto) {
          emit(op, getStore(Opcode::Store, op));
          return Error::success();
        })
        .Default([&](auto) {
          return decodeThreadOp(*this, op) ? Error::success()
                                           : decodeElementwise(op);
        });
  }

  // Values

  Error decode(arith::ConstantOp op) {
    Slot slot = define(op.getResult());
    if (auto elements = dyn_cast<DenseElementsAttr>(op.getValue())) {
      for (Attribute element : elements.getValues<Attribute>())
        program.constants.push_back({slot++, getBits(element)});
    } else if (isa<IntegerAttr, FloatAttr>(op.getValue())) {
      program.constants.push_back({slot, getBits(op.getValue())});
    } else {
      return refuseOp(op, " of this kind");
    }
    return Error::success();
  }

  Error decode(arith::BitcastOp op) { return alias(op, getSlot(op.getIn())); }

  Error decode(vector::ExtractOp op) {
    ArrayRef<int64_t> position = op.getStaticPosition();
    if (position.size() != 1 || position[0] < 0)
      return refuseOp(op, " without one constant position");
    return alias(op, getSlot(op.getSource()) + position[0]);
  }

  Error decode(gpu::ThreadIdOp op) {
    if (op.getDimension() != gpu::Dimension::x)
      return refuseOp(op, " along y or z");
    return alias(op, Program::kThreadIdSlot);
  }

  Error decode(gpu::BlockIdOp op) {
    return alias(op, Program::kBlockIdSlots + unsigned(op.getDimension()));
  }

  Error decode(memref::ExtractAlignedPointerAsIndexOp op) {
    if (getScope(op.getSource()) != Scope::Global)
      return refuseOp(op, " of a buffer that is not global");
    emit(op, {.opcode = Opcode::Address,
              .result = define(op.getResult()),
              .buffer = buffers.at(op.getSource())});
    return Error::success();
  }

  Error decode(gpu::ClusterBlockIdOp op) {
    if (op.getDimension() != gpu::Dimension::x)
      return refuseOp(op, " along y or z");
    return alias(op, Program::kRankSlot);
  }

  Error decodeElementwise(Operation *op) {
    Evaluator evaluator = getElementwiseEvaluator(op);
    if (!evaluator)
      return refuseOp(op, op->getNumOperands() ? " on these types" : "");
    Value result = op->getResult(0);
    Slot first = define(result);
    for (unsigned i = 0; i < getSlotCount(result.getType()); ++i) {
      std::array<Slot, 3> operands = {};
      for (auto [slot, operand] : llvm::zip(operands, op->getOperands()))
        slot = getSlot(operand) + (isa<VectorType>(operand.getType()) ? i : 0);
      compute(op, evaluator, first + i, getWidth(result.getType()), operands,
              getWidth(op->getOperand(0).getType()));
    }
    return Error::success();
  }

  // Memory

  Error decodeAlloc(tile::AllocOp op) {
    Value result = op->getResult(0);
    auto type = dyn_cast<MemRefType>(result.getType());
    if (!type || !isFlatBuffer(type) || !type.hasStaticShape() ||
        !isa<gpu::GPUFuncOp>(op->getParentOp()))
      return refuseOp(op, " of anything but a flat buffer, at the top level,");

    BufferInfo &buffer = addBuffer(result, op.getName().value_or("buffer"));
    buffer.size = type.getNumElements();
    if (getScope(type) == Scope::Private)
      return placeInRegisters(op, buffer);
    if (getScope(type) == Scope::Shared && op.getOffset())
      return placeInShared(op, buffer, *op.getOffset());
    return refuseOp(op, " that is neither private nor shared at an offset");
  }

  Error decodeTable(tile::TableOp op) {
    BufferInfo &buffer = addBuffer(op, getBufferName(op));
    buffer.size = op.getElements().size();
    buffer.start = program.parameters.size() + tables++;
    buffer.readOnly = true;
    for (Attribute element : op.getElements().getValues<Attribute>()) {
      auto bytes = llvm::bit_cast<std::array<char, 8>>(getBits(element));
      llvm::append_range(buffer.contents,
                         ArrayRef(bytes).take_front(buffer.elementBytes));
    }
    return Error::success();
  }

  Error placeInRegisters(Operation *op, BufferInfo &buffer) {
    privateElements += buffer.size;
    if (privateElements > kMaxPrivateElements)
      return refuse(op,
                    formatv("a thread may hold {0} private elements, but "
                            "'{1}' brings it to {2}",
                            kMaxPrivateElements, buffer.name, privateElements));
    buffer.space = BufferInfo::Space::Private;
    buffer.start = allocate(buffer.size);
    return Error::success();
  }

  Error placeInShared(Operation *op, BufferInfo &buffer, uint64_t offset) {
    if (offset % kMaxAccessBytes != 0)
      return refuse(op, formatv("the offset of '{0}' must be a multiple of "
                                "{1}, but it is {2}",
                                buffer.name, kMaxAccessBytes, offset));
    if (offset > program.sharedBytes ||
        buffer.size > (program.sharedBytes - offset) / buffer.elementBytes)
      return refuse(op, formatv("'{0}' does not fit in the kernel's {1} bytes "
                                "of shared memory",
                                buffer.name, program.sharedBytes));
    buffer.space = BufferInfo::Space::Shared;
    buffer.start = offset;
    return Error::success();
  }

  // Collectives

  Error decode(gpu::BarrierOp op) {
    emit(op, {.opcode = Opcode::Converge});
    emit(op, {.opcode = Opcode::Barrier});
    return Error::success();
  }

  Error decode(gpu::PrintfOp op) {
    std::optional<SmallVector<StringRef>> pieces = splitFormat(op);
    if (!pieces)
      return refuseOp(op, " with this format");
    for (auto [value, piece] : llvm::zip(op.getArgs(), *pieces))
      emit(op, {.opcode = Opcode::PrintOperand, .operands = {getSlot(value)}},
           piece);
    emit(op, {.opcode = Opcode::Print, .count = op->getNumOperands()},
         pieces->back());
    return Error::success();
  }

  Error decode(gpu::ShuffleOp op) {
    APInt width;
    Type type = op.getValue().getType();
    bool isXor = op.getMode() == gpu::ShuffleMode::XOR;
    if ((!isXor && op.getMode() != gpu::ShuffleMode::IDX) ||
        !op.getValid().use_empty() ||
        !matchPattern(op.getWidth(), m_ConstantInt(&width)) ||
        width != kLanes || !(type.isF32() || type.isInteger(32)))
      return refuseOp(op, ", except as an xor or idx of 32 bits by 32 lanes,");
    emit(op, {.opcode = Opcode::Converge});
    emit(op, {.opcode = isXor ? Opcode::ShuffleXor : Opcode::Shuffle,
              .result = define(op.getShuffleResult()),
              .operands = {getSlot(op.getValue()), getSlot(op.getOffset())}});
    return Error::success();
  }

  Error decode(gpu::SubgroupReduceOp op) {
    Evaluator evaluator = getWarpReduction(op.getOp());
    if (!evaluator || !op.getType().isInteger(32) ||
        op.getClusterSize().value_or(kLanes) != kLanes)
      return refuseOp(op, ", except as a 'redux.sync' by 32 lanes,");
    emit(op, {.opcode = Opcode::Converge});
    compute(op, evaluator, define(op.getResult()), 32, {getSlot(op.getValue())},
            32);
    return Error::success();
  }

  // Control flow

  Error decode(scf::IfOp op) {
    Slot results = define(op.getResults());
    emit(op, {.opcode = Opcode::Enter});
    uint32_t skip = filter(op, getSlot(op.getCondition()));
    if (Error error = decodeYielding(op.getThenRegion(), results))
      return error;
    if (!op.getElseRegion().empty()) {
      land(skip);
      skip = emit(op, {.opcode = Opcode::Invert});
      if (Error error = decodeYielding(op.getElseRegion(), results))
        return error;
    }
    return leave(op, skip);
  }

  Error decode(scf::ForOp op) {
    Slot counter = define(op.getInductionVar());
    Slot carried = define(op.getRegionIterArgs());
    Slot step = getSlot(op.getStep());
    unsigned width = getWidth(op.getStep().getType());
    auto isLess = [&](Slot a, Slot b) {
      using enum arith::CmpIPredicate;
      return compute(op, getIntegerComparison(op.getUnsignedCmp() ? ult : slt),
                     allocate(1), 1, {a, b}, width);
    };

    emit(op, {.opcode = Opcode::Enter});
    move(op, counter, op.getLowerBound());
    move(op, carried, op.getInitArgs());
    uint32_t head = getNextIndex();
    uint32_t exit = filter(op, isLess(counter, getSlot(op.getUpperBound())));
    if (getConstantIntValue(op.getStep()).value_or(0) <= 0) {
      emit(op, {.opcode = Opcode::CheckStep,
                .operands = {step, isLess(constant(0), step)}});
    }
    if (Error error = decodeYielding(op.getRegion(), carried))
      return error;
    Slot next = compute(op, getIntegerAddition(), allocate(1), width,
                        {counter, step}, width);
    move(op, counter, ArrayRef(next));
    emit(op, {.opcode = Opcode::Jump, .target = head});
    bind(op.getResults(), carried);
    return leave(op, exit);
  }

  Error decode(scf::WhileOp op) {
    Slot carried = define(op.getBeforeArguments());
    Slot results = define(op.getResults());
    bind(op.getAfterArguments(), results);

    emit(op, {.opcode = Opcode::Enter});
    move(op, carried, op.getInits());
    uint32_t head = getNextIndex();
    if (Error error = decodeBody(op.getBefore()))
      return error;
    scf::ConditionOp test = op.getConditionOp();
    move(test, results, test.getArgs());
    uint32_t exit = filter(test, getSlot(test.getCondition()));
    if (Error error = decodeYielding(op.getAfter(), carried))
      return error;
    emit(op, {.opcode = Opcode::Repeat,
              .operands = {carried},
              .count = results - carried,
              .target = head});
    return leave(op, exit);
  }

  Error decodeYielding(Region &region, Slot destination) {
    if (Error error = decodeBody(region))
      return error;
    Operation *yield = region.front().getTerminator();
    move(yield, destination, yield->getOperands());
    return Error::success();
  }

  uint32_t filter(Operation *op, Slot condition) {
    return emit(op, {.opcode = Opcode::Filter, .operands = {condition}});
  }

  Error leave(Operation *op, uint32_t jump) {
    land(jump);
    emit(op, {.opcode = Opcode::Leave});
    return Error::success();
  }

  Error alias(Value value, Slot slot) {
    bind(value, slot);
    return Error::success();
  }

  BufferInfo &addBuffer(Value value, StringRef name) {
    buffers[value] = program.buffers.size();
    BufferInfo &buffer = program.buffers.emplace_back();
    buffer.name = name;
    buffer.location = describe(value.getLoc());
    buffer.elementBytes = getWidth(value.getType()) / 8;
    return buffer;
  }

  uint64_t privateElements = 0;
  unsigned tables = 0;
};

} // namespace

llvm::Expected<Kernel> Kernel::decode(gpu::GPUFuncOp function) {
  auto program = std::make_shared<Program>();
  if (Error error = Decoder(*program).decodeKernel(function))
    return std::move(error);
  return Kernel(std::move(program));
}
