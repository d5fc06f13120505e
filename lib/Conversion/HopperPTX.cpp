//===- HopperPTX.cpp - The PTX of wgmma and of TMA ------------------------===//

#include "HopperPTX.h"

#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Ops.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;
using enum InlinePTX::Role;

static InlinePTX describePlain(const Twine &name, const Twine &instruction) {
  return {.name = name.str(), .lines = {instruction.str()}, .operands = {}};
}

//===----------------------------------------------------------------------===//
// Warpgroups
//===----------------------------------------------------------------------===//

/// Makes the descriptor `name` of the address in operand `number`. Its fields
/// count 16 bytes: the address, from bit 16 the distance between panels, and
/// from bit 32 that between groups of eight rows. The swizzle has the top two.
static void addDescriptor(InlinePTX &ptx, StringRef name, int64_t number,
                          uint64_t swizzle, std::optional<uint64_t> panel) {
  uint64_t mode = llvm::Log2_64(2 * kWidestSwizzle / swizzle);
  uint64_t across = panel ? *panel * 2 / kMaxAccessBytes : 1;
  ptx.name += formatv("_{0}{1}", name, swizzle);
  if (panel)
    ptx.name += formatv("_by_{0}", *panel);
  ptx.lines.push_back(formatv(
      "shr.u32 low, %{0}, 4; and.b32 low, low, 0x3fff; or.b32 low, low, {1:x}; "
      "mov.b64 {2}, {{low, {3:x}};",
      number, across << 16, name,
      mode << 30 | kSwizzleRows * swizzle / kMaxAccessBytes));
}

/// The instruction takes two columns of one row, and then those of the other.
static void addAccumulator(InlinePTX &ptx, int64_t words) {
  constexpr int64_t kEachLine = 16;
  for (int64_t word : llvm::seq(words)) {
    if (word % kEachLine == 0)
      ptx.lines.emplace_back(word == 0 ? "{" : " ");
    ptx.lines.back() +=
        formatv("%{0}{1}", word / 2 % 2 * (words / 2) + word / 4 * 2 + word % 2,
                word + 1 == words ? "}," : ", ");
  }
}

static InlinePTX describe(WgmmaOp op) {
  int64_t words = op.getColumnsAttr().getInt() / 2;
  Type type = getElementType(op.getB());
  InlinePTX ptx{.name = formatv("wgmma_m64n{0}k16_{1}{2}", op.getColumns(),
                                type, op.getClear() ? "_clear" : ""),
                .lines = {"{ .reg .b64 a, b; .reg .b32 low;"},
                .operands = {{"b", Address, 2},
                             {"a", op.getAOffset() ? Address : Data, 4}},
                .held = {{"c", 0, /*hasOffset=*/true, words, !op.getClear()}}};
  std::string left = "a", flips;
  if (op.getAOffset()) {
    addDescriptor(ptx, "a", words + 1, *op.getASwizzle(), op.getAPanel());
    flips = op.getAPanel() ? "1, " : "0, ";
  } else {
    left = formatv("{{%{0}, %{1}, %{2}, %{3}}", words + 1, words + 2, words + 3,
                   words + 4);
  }
  addDescriptor(ptx, "b", words, op.getBSwizzle(), op.getBPanel());
  ptx.lines.push_back(
      formatv("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1}",
              op.getColumns(), type));
  addAccumulator(ptx, words);
  ptx.lines.push_back(formatv("{0}, b, {1}, 1, 1, {2}{3}; }", left,
                              op.getClear() ? 0 : 1, flips,
                              op.getBPanel() ? 1 : 0));
  return ptx;
}

/// The compiler then moves no use of the op's buffers across it.
static InlinePTX pinBuffers(InlinePTX ptx, Operation *op) {
  static constexpr std::array<StringRef, 2> kNames = {"first", "second"};
  for (auto [position, buffer] : llvm::enumerate(op->getOperands())) {
    ptx.name +=
        formatv("_{0}x{1}", getShape(buffer).front(), getElementType(buffer));
    ptx.held.push_back({kNames[position], static_cast<unsigned>(position),
                        /*hasOffset=*/false, getAllocatedBytes(buffer) / 4});
  }
  return ptx;
}

static InlinePTX describe(WgmmaFenceOp op) {
  return pinBuffers(describePlain("wgmma_fence", "wgmma.fence.sync.aligned;"),
                    op);
}

static InlinePTX describe(WgmmaWaitOp op) {
  return pinBuffers(describePlain("wgmma_wait",
                                  "wgmma.commit_group.sync.aligned; "
                                  "wgmma.wait_group.sync.aligned 0;"),
                    op);
}

static InlinePTX describe(ProxyFenceOp) {
  return describePlain("proxy_fence", "fence.proxy.async.shared::cta;");
}

/// Barrier 0 is the whole block's.
static InlinePTX describe(PartialBarrierOp op) {
  return describePlain(
      formatv("barrier_of_{0}", op.getThreads()),
      formatv("barrier.sync.aligned 1, {0};", op.getThreads()));
}

static InlinePTX describe(SetRegistersOp op) {
  StringRef way = op.getMore() ? "inc" : "dec";
  return describePlain(
      formatv("registers_{0}_to_{1}", way, op.getCount()),
      formatv("setmaxnreg.{0}.sync.aligned.u32 {1};", way, op.getCount()));
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

/// Adds the map and the coordinates to the operands, and spells them. PTX names
/// the innermost first.
template <typename Op>
static std::string addBox(InlinePTX &ptx, Op op) {
  static constexpr std::array<StringRef, TensorMapType::kMostDims> kNames = {
      "c0", "c1", "c2", "c3", "c4"};
  std::string map = formatv("%{0}", ptx.operands.size());
  ptx.operands.push_back({"map", Map, op.getMapMutable().getOperandNumber()});
  SmallVector<std::string> coordinates;
  for (unsigned dim : llvm::seq<unsigned>(op.getCoordinates().size())) {
    coordinates.push_back(formatv("%{0}", ptx.operands.size()));
    ptx.operands.push_back(
        {kNames[dim], Word, op.getCoordinates().getBeginOperandIndex() + dim});
  }
  return "[" + map + ", {" + llvm::join(llvm::reverse(coordinates), ", ") +
         "}]";
}

static InlinePTX describe(TensorLoadOp op) {
  size_t rank = op.getCoordinates().size();
  InlinePTX ptx{.name = formatv("tensor_load_{0}d", rank),
                .lines = {formatv("cp.async.bulk.tensor.{0}d.shared::cluster."
                                  "global.mbarrier::complete_tx::bytes",
                                  rank)},
                .operands = {{"to", Address, 0}, {"mbarrier", Address, 4}}};
  ptx.lines.push_back("[%0], " + addBox(ptx, op) + ", [%1];");
  return ptx;
}

static InlinePTX describe(TensorStoreOp op) {
  size_t rank = op.getCoordinates().size();
  InlinePTX ptx{
      .name = formatv("tensor_store_{0}d", rank),
      .lines = {formatv(
          "cp.async.bulk.tensor.{0}d.global.shared::cta.bulk_group", rank)},
      .operands = {{"from", Address, 0}}};
  ptx.lines.append(
      {addBox(ptx, op) + ", [%0];", "cp.async.bulk.commit_group;"});
  return ptx;
}

static InlinePTX describe(TensorWaitOp) {
  return describePlain("tensor_wait", "cp.async.bulk.wait_group 0;");
}

std::optional<InlinePTX> tile::describeHopperOp(Operation *op) {
  return TypeSwitch<Operation *, std::optional<InlinePTX>>(op)
      .Case<WgmmaOp, WgmmaFenceOp, WgmmaWaitOp, ProxyFenceOp, PartialBarrierOp,
            SetRegistersOp, TensorLoadOp, TensorStoreOp, TensorWaitOp>(
          [](auto op) { return describe(op); })
      .Default([](Operation *) { return std::nullopt; });
}
