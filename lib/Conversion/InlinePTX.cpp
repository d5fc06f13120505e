//===- InlinePTX.cpp - Ops that GPU back ends write as PTX ----------------===//

#include "tile/Conversion/InlinePTX.h"

#include "HopperPTX.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;
using enum InlinePTX::Role;

std::string InlinePTX::getConstraints(Role role, Type type) {
  if (role == Address)
    return gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
               cast<MemRefType>(type))
               ? "r"
               : "l";
  if (role == Word || role == Map)
    return role == Word ? "r" : "l";
  unsigned bits = getBitWidth(type);
  if (isa<VectorType>(type))
    return std::string(bits / 32, 'r');
  if (bits == 16)
    return "h";
  if (isa<FloatType>(type))
    return bits == 32 ? "f" : "d";
  return bits == 32 ? "r" : "l";
}

static std::string toName(const Twine &words) {
  std::string name = words.str();
  llvm::replace(name, '.', '_');
  return name;
}

static std::string spell(Type type) { return formatv("{0}", type); }

/// "{%2, %3}"
static std::string listRegisters(unsigned first, size_t count) {
  SmallVector<std::string> words;
  for (unsigned word = 0; word < count; ++word)
    words.push_back(formatv("%{0}", first + word));
  return "{" + llvm::join(words, ", ") + "}";
}

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

/// Such as "acquire.gpu.global".
static std::string getQualifiers(Ordering ordering, Value buffer) {
  return (stringifyEnum(ordering) +
          (getScope(buffer) == Scope::Shared ? ".cta.shared" : ".gpu.global"))
      .str();
}

/// Such as "max.s32". Nothing where `atom` lacks the operation.
static std::string getAtomicOperation(AtomicKind kind, Type type, int sm) {
  std::string bits = std::to_string(getBitWidth(type));
  StringRef name = stringifyEnum(kind);
  switch (kind) {
  case AtomicKind::Add:
    if (type.isInteger())
      return "add.u" + bits;
    if (type.isBF16() && sm < 90)
      return "";
    return (getBitWidth(type) == 16 ? "add.noftz." : "add.") + spell(type);
  case AtomicKind::MaxS:
  case AtomicKind::MinS:
  case AtomicKind::MaxU:
  case AtomicKind::MinU:
    return (name.drop_back() + "." + name.take_back() + bits).str();
  case AtomicKind::MaxF:
  case AtomicKind::MinF:
    return "";
  case AtomicKind::And:
  case AtomicKind::Or:
  case AtomicKind::Xor:
    return (name + ".b" + bits).str();
  case AtomicKind::Exchange:
    return "exch.b" + bits;
  }
  llvm_unreachable("unknown kind");
}

static SmallVector<std::string> getCompareAndSwapLoop(RmwOp op) {
  std::string bits = "b" + std::to_string(getBitWidth(op.getType()));
  // Before sm_90 the only sum of two bf16 is a fused one, here with 1.
  std::string update =
      op.getKind() == AtomicKind::Add
          ? "mov.b16 new, 0x3f80; fma.rn.bf16 new, old, new, %2;"
          : formatv("{0}.{1} new, old, %2;",
                    stringifyEnum(op.getKind()).drop_back(), op.getType())
                .str();
  SmallVector<std::string> lines = {
      formatv("{{ .reg .{0} seen, old, new; .reg .pred p;", bits),
      formatv("ld.{0}.{1} seen, [%1];",
              getQualifiers(Ordering::Relaxed, op.getBuffer()), bits),
      formatv("retry: mov.{0} old, seen;", bits), update};
  // Most updates of an extreme change nothing, and need not contend.
  if (op.getOrdering() == Ordering::Relaxed)
    lines.push_back(formatv("setp.eq.{0} p, new, old; @p bra done;", bits));
  lines.append({formatv("atom.{0}.cas.{1} seen, [%1], old, new;",
                        getQualifiers(op.getOrdering(), op.getBuffer()), bits),
                formatv("setp.ne.{0} p, seen, old; @p bra retry;", bits),
                formatv("done: mov.{0} %0, seen; }", bits)});
  return lines;
}

static InlinePTX describe(RmwOp op, int sm) {
  std::string qualifiers = getQualifiers(op.getOrdering(), op.getBuffer());
  std::string operation = getAtomicOperation(op.getKind(), op.getType(), sm);
  bool isReduction = !operation.empty() && op->use_empty() &&
                     op.getKind() != AtomicKind::Exchange &&
                     llvm::is_contained({Ordering::Relaxed, Ordering::Release},
                                        op.getOrdering());
  InlinePTX ptx;
  ptx.name =
      toName((isReduction ? "red." : "atom.") + stringifyEnum(op.getKind()) +
             "." + qualifiers + "." + spell(op.getType()));
  ptx.operands = {{"address", Address, 1}, {"value", Data, 0}};
  ptx.hasResult = !isReduction;
  if (operation.empty())
    ptx.lines = getCompareAndSwapLoop(op);
  else if (isReduction)
    ptx.lines = {formatv("red.{0}.{1} [%0], %1;", qualifiers, operation)};
  else
    ptx.lines = {formatv("atom.{0}.{1} %0, [%1], %2;", qualifiers, operation)};
  return ptx;
}

static InlinePTX describe(AtomicLoadOp op) {
  std::string instruction =
      formatv("ld.{0}.b{1}", getQualifiers(op.getOrdering(), op.getBuffer()),
              getBitWidth(op.getType()));
  return {.name = toName(instruction),
          .lines = {instruction + " %0, [%1];"},
          .operands = {{"address", Address, 0}},
          .hasResult = true};
}

static InlinePTX describe(AtomicStoreOp op) {
  std::string instruction =
      formatv("st.{0}.b{1}", getQualifiers(op.getOrdering(), op.getBuffer()),
              getBitWidth(op.getValue().getType()));
  return {.name = toName(instruction),
          .lines = {instruction + " [%0], %1;"},
          .operands = {{"address", Address, 1}, {"value", Data, 0}}};
}

static InlinePTX describe(FenceOp) {
  return {.name = "fence", .lines = {"fence.acq_rel.gpu;"}, .operands = {}};
}

static InlinePTX describe(PrefetchOp) {
  return {.name = "prefetch",
          .lines = {"prefetch.global.L2 [%0];"},
          .operands = {{"address", Address, 0}},
          .clobbersMemory = false};
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

static InlinePTX describe(AsyncCopyOp op) {
  int64_t bytes = op.getBytes();
  // Only a copy of 16 bytes can pass by L1.
  std::string copy =
      formatv("cp.async.{0}.shared.global.L2::128B [%0], [%1], {1}",
              bytes == 16 ? "cg" : "ca", bytes);
  InlinePTX ptx{.name = formatv("cp_async_{0}_bytes", bytes),
                .lines = {copy + ";"},
                .operands = {{"to", Address, 2}, {"from", Address, 0}}};
  if (!op.getValid())
    return ptx;
  ptx.operands.push_back({"valid", Word, 4});
  if (op.getValid().getType().isIndex()) {
    ptx.name += formatv("_of_{0}_elements", op.getCount());
    ptx.lines = {formatv("{{ .reg .b32 size; mul.lo.u32 size, %2, {0};",
                         bytes / op.getCount()),
                 copy + ", size; }"};
  } else {
    ptx.name += "_or_zeros";
    ptx.lines = {"{ .reg .pred ignore; setp.eq.u32 ignore, %2, 0;",
                 copy + ", ignore; }"};
  }
  return ptx;
}

static InlinePTX describe(AsyncCommitOp) {
  return {.name = "cp_async_commit",
          .lines = {"cp.async.commit_group;"},
          .operands = {}};
}

static InlinePTX describe(AsyncWaitOp op) {
  return {.name = formatv("cp_async_wait_all_but_{0}", op.getPending()),
          .lines = {formatv("cp.async.wait_group {0};", op.getPending())},
          .operands = {}};
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

static InlinePTX describe(LdMatrixOp op) {
  unsigned matrices = op.getType().getNumElements() / 2;
  std::string shape =
      formatv("x{0}{1}", matrices, op.getTransposed() ? ".trans" : "");
  return {.name = toName("ldmatrix." + shape),
          .lines = {formatv("ldmatrix.sync.aligned.m8n8.{0}.shared.b16 {1}, "
                            "[%{2}];",
                            shape, listRegisters(0, matrices), matrices)},
          .operands = {{"row", Address, 0}},
          .hasResult = true};
}

static InlinePTX describe(MmaOp op) {
  Type element = op.getA().getType().getElementType();
  std::string type = element.isF32()       ? "tf32"
                     : element.isInteger() ? "s8"
                                           : spell(element);
  size_t left = InlinePTX::getConstraints(Data, op.getA().getType()).size();
  size_t right = left / 2;
  return {
      .name = formatv("mma_m16n8k{0}_{1}", op.getK(), type),
      .lines = {formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1}",
                        op.getK(), element.isInteger() ? "s32" : "f32", type),
                formatv("{0}, {1}, {2}, {3};", listRegisters(0, 4),
                        listRegisters(4, left), listRegisters(4 + left, right),
                        listRegisters(4 + left + right, 4))},
      .operands = {{"a", Data, 0}, {"b", Data, 1}, {"c", Data, 2}},
      .hasResult = true,
      .clobbersMemory = false};
}

//===----------------------------------------------------------------------===//
// Clusters
//===----------------------------------------------------------------------===//

/// The type of a store of `type` from the registers `first` on, and its
/// operand: "v2.b32" and "{%2, %3}".
static std::pair<std::string, std::string> getStored(Type type,
                                                     unsigned first) {
  size_t count = InlinePTX::getConstraints(Data, type).size();
  if (count == 1)
    return {formatv("b{0}", getBitWidth(type)), formatv("%{0}", first)};
  return {formatv("v{0}.b32", count), listRegisters(first, count)};
}

/// Tells apart the values that take different registers.
static std::string getSuffix(Type type) {
  if (isa<VectorType>(type))
    return formatv("_{0}_bytes", getBitWidth(type) / 8);
  return "_" + spell(type);
}

static InlinePTX describe(ClusterStoreOp op) {
  Type type = op.getValue().getType();
  auto [stored, value] = getStored(type, 2);
  return {
      .name = "cluster_store" + getSuffix(type),
      .lines = {"{ .reg .b32 to;", "mapa.shared::cluster.u32 to, %0, %1;",
                formatv("st.shared::cluster.{0} [to], {1}; }", stored, value)},
      .operands = {
          {"address", Address, 1}, {"rank", Word, 3}, {"value", Data, 0}}};
}

static InlinePTX describe(ClusterSendOp op) {
  Type type = op.getValue().getType();
  auto [stored, value] = getStored(type, 3);
  return {.name = "cluster_send" + getSuffix(type),
          .lines = {"{ .reg .b32 to, signal;",
                    "mapa.shared::cluster.u32 to, %0, %1;",
                    "mapa.shared::cluster.u32 signal, %2, %1;",
                    formatv("st.async.shared::cluster.mbarrier::complete_tx::"
                            "bytes.{0} [to], {1}, [signal]; }",
                            stored, value)},
          .operands = {{"address", Address, 1},
                       {"rank", Word, 3},
                       {"mbarrier", Address, 4},
                       {"value", Data, 0}}};
}

static InlinePTX describe(ClusterArriveOp op) {
  std::string step = op.getRelaxed() ? "arrive.relaxed" : "arrive";
  return {.name = toName("cluster." + step),
          .lines = {"barrier.cluster." + step + ".aligned;"},
          .operands = {}};
}

static InlinePTX describe(ClusterWaitOp) {
  return {.name = "cluster_wait",
          .lines = {"barrier.cluster.wait.aligned;"},
          .operands = {}};
}

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

static InlinePTX expectBytes(uint64_t bytes) {
  return {.name = formatv("mbarrier_expect_{0}_bytes", bytes),
          .lines = {formatv("mbarrier.arrive.expect_tx.shared::cta.b64 _, "
                            "[%0], {0};",
                            bytes)},
          .operands = {{"mbarrier", Address, 0}}};
}

static InlinePTX describe(MBarrierInitOp op) {
  InlinePTX ptx{.name = formatv("mbarrier_init_{0}", op.getArrivals()),
                .lines = {formatv("mbarrier.init.shared::cta.b64 [%0], {0};",
                                  op.getArrivals()),
                          "fence.mbarrier_init.release.cluster;"},
                .operands = {{"mbarrier", Address, 0}}};
  if (std::optional<uint64_t> bytes = op.getBytes()) {
    ptx.name += formatv("_expect_{0}_bytes", *bytes);
    ptx.lines.append(expectBytes(*bytes).lines);
  }
  return ptx;
}

static InlinePTX describe(MBarrierArriveOp op) {
  if (std::optional<uint64_t> bytes = op.getBytes())
    return expectBytes(*bytes);
  return {.name = "mbarrier_arrive",
          .lines = {"{ .reg .pred p; bar.warp.sync 0xffffffff;",
                    "elect.sync _|p, 0xffffffff;",
                    "@p mbarrier.arrive.shared::cta.b64 _, [%0]; }"},
          .operands = {{"mbarrier", Address, 0}}};
}

static InlinePTX describe(MBarrierWaitOp op) {
  InlinePTX ptx{.name = "mbarrier_wait",
                .lines = {"{ .reg .pred p;",
                          "retry: mbarrier.try_wait.parity.acquire.cluster."
                          "shared::cta.b64 p, [%0], 0;",
                          "@!p bra retry; }"},
                .operands = {{"mbarrier", Address, 0}}};
  if (op.getPhase()) {
    ptx.name += "_for_phase";
    ptx.lines[1] =
        "retry: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;";
    ptx.operands.push_back({"phase", Word, 2});
  }
  return ptx;
}

std::optional<InlinePTX> InlinePTX::get(Operation *op,
                                        const Architecture &arch) {
  return TypeSwitch<Operation *, std::optional<InlinePTX>>(op)
      .Case([&](RmwOp op) { return describe(op, arch.sm); })
      .Case<AtomicLoadOp, AtomicStoreOp, FenceOp, PrefetchOp, ClusterStoreOp,
            ClusterSendOp, MBarrierInitOp, MBarrierArriveOp, MBarrierWaitOp,
            ClusterArriveOp, ClusterWaitOp, AsyncCopyOp, AsyncCommitOp,
            AsyncWaitOp, LdMatrixOp, MmaOp>(
          [](auto op) { return describe(op); })
      .Default(describeHopperOp);
}
