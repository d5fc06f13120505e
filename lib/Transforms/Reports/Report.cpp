//===- Report.cpp - tile-report-partials ----------------------------------===//

#include "tile/Transforms/Report.h"

#include "Reducers.h"
#include "Reports/Spelling.h"
#include "Reports/Survey.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"
#include "tile/Transforms/Passes.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ScopedPrinter.h"

#include <nlohmann/json.hpp>

namespace mlir::tile {
#define GEN_PASS_DEF_REPORTPARTIALSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;
using Json = nlohmann::ordered_json;

static constexpr int kReportVersion = 1;

static Json orNull(std::optional<int64_t> number) {
  return number && !ShapedType::isDynamic(*number) ? Json(*number) : Json();
}

static Json nameOrNull(Value buffer) {
  return buffer ? Json(getBufferName(buffer)) : Json();
}

static Json describeLayout(const DenseLayout &layout) {
  Json base;
  if (layout.base)
    base = layout.base->terms.empty() ? Json(layout.base->constant)
                                      : Json(spell(*layout.base));
  Json axes = Json::array();
  for (DenseLayout::Axis axis : layout.axes)
    axes.push_back({{"stride", orNull(axis.stride)}, {"count", axis.count}});
  return {{"base", base}, {"axes", axes}};
}

static Json describeIndex(const ReductionBufferInfo &info) {
  Json index = Json::array();
  for (Value value : info.accumulatorIndex)
    index.push_back(spell(value));
  for (int dim : info.keptDims)
    index.push_back("d" + std::to_string(dim));
  return index;
}

static Json describeStages(const ReductionPlan &plan) {
  Json stages = Json::array();
  for (const ReductionStage &stage : plan.stages)
    if (stage.radix > 1)
      stages.push_back(
          {{"level", getLevelName(stage.level)}, {"radix", stage.radix}});
  return stages;
}

static Json describeLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {};
  return {{"file", place.getFilename().str()},
          {"line", place.getLine()},
          {"column", place.getColumn()}};
}

/// Adds "#2", "#3"... to a name that has been given before.
static std::string makeUnique(const std::string &name,
                              llvm::StringMap<int> &uses) {
  int number = ++uses[name];
  return number == 1 ? name
                     : makeUnique(name + "#" + std::to_string(number), uses);
}

static Json describeReductions(LaunchOp launch) {
  ReductionBufferAnalysis analysis(launch);
  ArrayRef<ReductionBufferInfo> infos = analysis.getInfos();
  llvm::StringMap<int> uses;
  auto names = llvm::map_to_vector(infos, [&](const ReductionBufferInfo &info) {
    // Each part of an accumulation has a buffer of its own.
    bool isWhole =
        isa<AccumulateOp>(info.op) || analysis.getInfos(info.op).size() == 1;
    std::string part =
        info.partName.empty() ? std::to_string(info.part) : info.partName;
    return makeUnique(
        isWhole ? info.accumulator : info.accumulator + "." + part, uses);
  });
  Json records = Json::array();
  for (auto [info, name] : llvm::zip_equal(infos, names)) {
    Json owner;
    if (info.sharedOwner)
      owner = names[&analysis.getInfos(info.sharedOwner)[info.part] -
                    infos.begin()];
    const std::optional<ReductionPlan> &plan = info.plan;
    records.push_back({
        {"name", name},
        {"op", isa<ReduceBeginOp>(info.op) ? "reduce"
                                           : info.op->getName().stripDialect()},
        {"reducer", getReducerName(info.op)},
        {"accumulator", info.accumulator},
        {"part", info.part},
        {"part_name", info.partName.empty() ? Json() : Json(info.partName)},
        {"location", describeLocation(info.op->getLoc())},
        {"status", getStatusName(info.status)},
        {"diagnostic",
         info.diagnostic.empty() ? Json() : Json(info.diagnostic)},
        {"layout", info.layout ? describeLayout(*info.layout) : Json()},
        {"accumulator_index", describeIndex(info)},
        {"multi_output", info.multiOutput},
        {"primitive", llvm::to_string(info.primitive)},
        {"element_bytes", info.elementBytes},
        {"private_bytes", orNull(info.privateBytes)},
        {"shared_bytes", orNull(info.sharedBytes)},
        {"shared_owner", owner},
        {"linear_thread_index",
         info.linearThreadIndex ? Json("threadIdx.x") : Json()},
        {"private_buffer", nameOrNull(info.privateBuffer)},
        {"shared_buffer", nameOrNull(info.sharedBuffer)},
        {"materialized", info.materialized},
        {"stages", plan ? describeStages(*plan) : Json()},
        {"reducing_warps", plan ? Json(plan->getReducingWarps()) : Json()},
        {"shuffles", plan ? Json(plan->getShuffles()) : Json()},
    });
  }
  return records;
}

static Json describeDigits(const Layout &layout) {
  Json levels;
  for (Level level : kLevels) {
    Json &digits = levels[getLevelName(level).str()] = Json::array();
    for (const Digit &digit : layout.getDigits(level))
      digits.push_back({{"radix", digit.radix},
                        {"dim", digit.isReplica() ? Json() : Json(digit.dim)},
                        {"stride", digit.stride}});
  }
  return levels;
}

static Json describeFragments(LaunchOp launch) {
  llvm::StringMap<int> uses;
  Json fragments = Json::array();
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) != Scope::Fragment)
      return;
    fragments.push_back({
        {"name", makeUnique(getBufferName(alloc), uses)},
        {"location", describeLocation(alloc.getLoc())},
        {"shape", getShape(alloc).vec()},
        {"element", llvm::to_string(getElementType(alloc))},
        {"layout", describeDigits(getLayout(alloc).getValue())},
    });
  });
  return fragments;
}

static Json describeSource(const KernelSummary &kernel) {
  Json files = Json::array();
  for (const auto &[file, lines] : kernel.lines)
    files.push_back({{"file", file}, {"lines", lines}});
  return files;
}

/// Names need not be UTF-8, and JSON must.
static std::string print(const Json &json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

FailureOr<std::string> tile::reportPartials(ModuleOp module, bool place,
                                            const CallSizes *call) {
  DenseMap<size_t, Json> reductions, fragments;
  auto isExact = [](const Json &record) { return record["status"] == "exact"; };
  auto observe = [&](Phase phase, size_t kernel, LaunchOp launch) {
    if (phase == Phase::LaidOut)
      fragments[kernel] = describeFragments(launch);
    if (phase == Phase::LaidOut || (phase == Phase::Placed && place &&
                                    llvm::all_of(reductions[kernel], isExact)))
      reductions[kernel] = describeReductions(launch);
  };
  FailureOr<std::vector<KernelSummary>> summaries =
      survey(module, observe, call);
  if (failed(summaries))
    return failure();

  Json kernels = Json::array();
  for (const KernelSummary &kernel : *summaries)
    kernels.push_back({
        {"name", kernel.name},
        {"threads", kernel.threads},
        {"cluster", kernel.cluster},
        {"shared_bytes", orNull(kernel.sharedBytes)},
        {"barriers", orNull(kernel.barriers)},
        {"reductions", reductions.lookup_or(kernel.index, Json::array())},
        {"fragments", fragments.lookup_or(kernel.index, Json::array())},
        {"source", describeSource(kernel)},
        {"strategy",
         kernel.strategy ? Json(getStrategyName(*kernel.strategy)) : Json()},
        {"reason", kernel.reason.empty() ? Json() : Json(kernel.reason)},
        {"grid", Json::array({orNull(kernel.grid[0]), orNull(kernel.grid[1]),
                              orNull(kernel.grid[2])})},
        {"workspace_bytes", orNull(kernel.workspaceBytes)},
    });
  return print({{"version", kReportVersion}, {"kernels", kernels}}, 2) + "\n";
}

static void remarkPartials(Phase phase, size_t, LaunchOp launch) {
  if (phase != Phase::LaidOut)
    return;
  ReductionBufferAnalysis analysis(launch);
  Json records = describeReductions(launch);
  for (auto [info, record] : llvm::zip(analysis.getInfos(), records)) {
    InFlightDiagnostic remark = emitRemark(info.op->getLoc());
    remark << "'" << record["name"].get<std::string>() << "' is "
           << getStatusName(info.status);
    for (const char *key : {"layout", "private_bytes", "shared_bytes",
                            "shared_owner", "diagnostic"})
      if (!record[key].is_null())
        remark << ", " << key << ": " << print(record[key]);
  }
}

namespace {
struct ReportPartials : tile::impl::ReportPartialsPassBase<ReportPartials> {
  using Base::Base;

  LogicalResult report() {
    if (remarks)
      return survey(getOperation(), remarkPartials);
    FailureOr<std::string> text =
        reportPartials(getOperation(), /*place=*/false);
    if (succeeded(text))
      llvm::outs() << *text;
    return text;
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(report()))
      signalPassFailure();
  }
};
} // namespace
