//===- Explain.cpp - What happens to each reduction, in words -------------===//

#include "Launches.h"
#include "Reducers.h"
#include "Reports/StageTable.h"
#include "Reports/Survey.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Merge.h"
#include "tile/Transforms/Report.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tile;

using llvm::formatv;

namespace {

/// A reduction before its operands are brought into tiles. That replaces its
/// op, but keeps its place among the others.
struct Origin {
  std::string title;
  SmallVector<int64_t> shape;
  /// What blocks do with its result, if they share it through global memory.
  std::string blockMerge;
};

class Explainer {
public:
  explicit Explainer(ModuleOp program) : program(program) {}

  void observe(Phase phase, size_t kernel, LaunchOp launch);
  std::string print(ArrayRef<KernelSummary> kernels);

private:
  bool isMerger(Operation *op);
  StringRef describeBlockMerge(const Reduction &reduction, bool isChain);
  SmallVector<Origin> describeOrigins(LaunchOp launch);

  /// As the user wrote it.
  ModuleOp program;
  DenseSet<Operation *> atomicOutputs;
  DenseMap<size_t, SmallVector<Origin>> origins;
  DenseMap<size_t, std::string> bodies;
};

} // namespace

static SmallVector<Operation *> collectReducingOps(LaunchOp launch) {
  return collectOps<ReduceOp, ReduceBeginOp, ScanOp, CumsumOp, AccumulateOp,
                    WarpReduceOp>(launch);
}

static std::string describePlace(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return formatv(" ({0}:{1})", llvm::sys::path::filename(place.getFilename()),
                 place.getLine());
}

static std::string describeSubject(const Reduction &reduction, bool isMerger) {
  if (isMerger)
    return "the merge of other blocks' states";
  Value source = reduction.getFirstSource();
  return formatv("{0}{1} of {2} {3} from {4}, along dim {5:$[, ]}",
                 reduction.isScan() ? "running " : "",
                 getReducerName(reduction.op), formatShape(getShape(source)),
                 getElementType(source), getBufferName(source),
                 llvm::iterator_range(reduction.dims));
}

/// Whether its reducer is one that the compiler added, to merge states.
bool Explainer::isMerger(Operation *op) {
  auto symbol = op->getAttrOfType<FlatSymbolRefAttr>("reducer");
  return symbol && !program.lookupSymbol(symbol) &&
         symbol.getValue().starts_with(kMergerName);
}

/// In a chain, the blocks share a scan.
StringRef Explainer::describeBlockMerge(const Reduction &reduction,
                                        bool isChain) {
  if (isChain && isMerger(reduction.op))
    return "a block waits for the totals of earlier ones";
  if (isChain) {
    auto scan = dyn_cast<ScanOp>(reduction.op);
    if (scan && reduction.getTraits().isMonotonic)
      return "each posts its total, and adds those of the earlier ones";
    if (scan && !scan.getCarryIn().empty())
      return "each starts from the total of the earlier ones";
    // The others find a tile's segments.
    if (scan ? !scan.getCarryOut().empty()
             : reduction.op->hasAttr("keep_state"))
      return "each posts its total in a workspace";
    return "";
  }
  // Blocks count themselves in, unless an earlier launch left the states.
  if (isMerger(reduction.op))
    return collectOps<RmwOp>(reduction.op->getParentOfType<LaunchOp>()).empty()
               ? "each takes the states of the launch before"
               : "only the block that comes last runs this";
  const Reduction::Output &output = reduction.outputs.front();
  if (atomicOutputs.contains(output.op))
    return "each adds its result to the destination by atomics";
  if (output.op->hasAttr("keep_state") &&
      getRoot(output.dests.front()).getDefiningOp<WorkspaceOp>())
    return "each leaves its state in a workspace";
  return "";
}

SmallVector<Origin> Explainer::describeOrigins(LaunchOp launch) {
  SmallVector<Operation *> ops = collectReducingOps(launch);
  auto schedule = launch->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  bool isChain = schedule && schedule.getStrategy() == Strategy::LookBack;
  return llvm::map_to_vector(ops, [&](Operation *op) {
    Origin origin;
    if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      origin.title =
          formatv("{0}: {1}, written as a loop",
                  getBufferName(accumulate.getAccumulators().front()),
                  getReducerName(op));
    } else if (isa<WarpReduceOp>(op)) {
      origin.title = getReducerName(op) + " of a value from each lane";
    } else {
      Reduction reduction = Reduction::get(op);
      origin.title =
          reduction.getName() + ": " + describeSubject(reduction, isMerger(op));
      llvm::append_range(origin.shape, getShape(reduction.getFirstSource()));
      origin.blockMerge = describeBlockMerge(reduction, isChain);
    }
    origin.title += describePlace(op);
    return origin;
  });
}

/// How often the stages run, unless it is once and on the whole source.
static std::string describeTiles(const Reduction &reduction,
                                 const Origin &origin) {
  if (reduction.isAccumulation())
    return "";
  Value tile = getUnsliced(reduction.getFirstSource());
  if (!reduction.isCarried() && getShape(tile) == ArrayRef(origin.shape))
    return "";
  bool mergesOnce = reduction.isCarried() && !reduction.mergesEachTile();
  return formatv("It takes {0} at a time, and threads merge {1}.",
                 formatShape(getShape(tile)),
                 mergesOnce ? "once, at the end" : "for each such tile");
}

static std::string describeReductions(LaunchOp launch,
                                      ArrayRef<Origin> origins) {
  constexpr unsigned kIndent = 2;
  ReductionBufferAnalysis analysis(launch);
  ArrayRef<PartialsPlan> plans = analysis.getPlans();
  std::string text;
  llvm::raw_string_ostream os(text);
  auto note = [&](const Twine &sentence) {
    if (!sentence.str().empty())
      os.indent(kIndent) << sentence << "\n";
  };
  for (auto [op, origin] :
       llvm::zip_equal(collectReducingOps(launch), origins)) {
    os << "\n" << origin.title << "\n";
    if (auto reduce = dyn_cast<WarpReduceOp>(op)) {
      StageTable(reduce).print(os, kIndent);
      continue;
    }
    if (StringRef why = analysis.getInfos(op).front().diagnostic; !why.empty())
      note("It does not compile: " + why);
    if (plans.empty() || plans.front().reduction.op != op)
      continue;
    const PartialsPlan &plan = plans.consume_front();
    if (ArrayRef<StringRef> parts = plan.reduction.getTraits().partNames;
        parts.size() > 1)
      note("Its state is (" + llvm::join(parts, ", ") + ").");
    note(describeTiles(plan.reduction, origin));
    StageTable table(plan);
    table.addBlockMerge(origin.blockMerge);
    table.print(os, kIndent);
  }
  if (origins.empty())
    os << "\nIt has no reduction or scan for threads to share.\n";
  return text;
}

void Explainer::observe(Phase phase, size_t kernel, LaunchOp launch) {
  if (phase == Phase::Scheduled) {
    for (Operation *op : collectOps<ReduceOp, ReduceFinishOp>(launch))
      if (Merge::get(op).isAtomic)
        atomicOutputs.insert(op);
  } else if (phase == Phase::Merged) {
    origins[kernel] = describeOrigins(launch);
  } else if (phase == Phase::LaidOut) {
    bodies[kernel] = describeReductions(launch, origins[kernel]);
  }
}

/// Such as "norm.py:4-7, 12".
static std::string describeSource(const KernelSummary &kernel) {
  SmallVector<std::string> files;
  for (const auto &[file, lines] : kernel.lines) {
    SmallVector<std::string> runs;
    for (unsigned line : lines) {
      if (!lines.contains(line - 1))
        runs.push_back(std::to_string(line));
      else if (!lines.contains(line + 1))
        runs.back() += "-" + std::to_string(line);
    }
    files.push_back(llvm::sys::path::filename(file).str() + ":" +
                    llvm::join(runs, ", "));
  }
  return llvm::join(files, "; ");
}

static StringRef describeStrategy(Strategy strategy) {
  switch (strategy) {
  case Strategy::Elementwise:
    return "each block computes one tile";
  case Strategy::Persistent:
    return "a block holds whole rows";
  case Strategy::Cluster:
    return "the blocks of a cluster hold a row between them";
  case Strategy::Looped:
    return "a block streams its rows, tile by tile";
  case Strategy::Split:
    return "blocks share a result, and merge their parts in order";
  case Strategy::InnerOuter:
    return "a block walks rows, and keeps partial results for the columns";
  case Strategy::LookBack:
    return "a block scans one tile, from the totals of earlier ones";
  case Strategy::RadixSelect:
    return "a block streams a row, and keeps the best so far";
  case Strategy::MergeSort:
    return "a block sorts one tile, or merges one of two sorted runs";
  }
  llvm_unreachable("unknown strategy");
}

static std::string describeGrid(ArrayRef<std::optional<int64_t>> grid) {
  while (grid.size() > 1 && grid.back() == 1)
    grid = grid.drop_back();
  auto extents = llvm::map_to_vector(grid, [](std::optional<int64_t> extent) {
    return extent ? std::to_string(*extent) : "?";
  });
  std::string text = llvm::join(extents, " x ");
  return text + (text == "1" ? " block" : " blocks");
}

static std::string describeWorkspace(std::optional<int64_t> bytes) {
  if (!bytes)
    return "? bytes";
  return *bytes ? countOf(*bytes, "byte") : "none";
}

static std::string describeKernel(const KernelSummary &kernel) {
  std::string text =
      kernel.name + ": " + countOf(kernel.threads, "thread") + " a block";
  if (kernel.cluster > 1)
    text += formatv(", {0} blocks a cluster", kernel.cluster);
  if (kernel.sharedBytes && kernel.barriers)
    text += formatv(", {0} of shared memory, {1}",
                    countOf(*kernel.sharedBytes, "byte"),
                    countOf(*kernel.barriers, "barrier"));
  auto add = [&](StringRef label, const Twine &fact) {
    if (!fact.str().empty())
      text += formatv("\n  {0,-11}{1}", label, fact.str());
  };
  add("source", describeSource(kernel));
  if (kernel.strategy)
    add("strategy", getStrategyName(*kernel.strategy) + ": " +
                        describeStrategy(*kernel.strategy));
  add("grid", describeGrid(kernel.grid));
  add("workspace", describeWorkspace(kernel.workspaceBytes));
  add("not fused", kernel.reason);
  return text;
}

std::string Explainer::print(ArrayRef<KernelSummary> kernels) {
  SmallVector<std::string> sections;
  for (const KernelSummary &kernel : kernels)
    sections.push_back(describeKernel(kernel) + "\n" +
                       bodies.lookup(kernel.index));
  return kernels.empty() ? "The program launches no kernel.\n"
                         : llvm::join(sections, "\n");
}

FailureOr<std::string> tile::explainReductions(ModuleOp module,
                                               const CallSizes *call) {
  Explainer explainer(module);
  auto observe = [&](Phase phase, size_t kernel, LaunchOp launch) {
    explainer.observe(phase, kernel, launch);
  };
  FailureOr<std::vector<KernelSummary>> kernels = survey(module, observe, call);
  if (failed(kernels))
    return failure();
  return explainer.print(*kernels);
}
