//===- StageTable.cpp - A reduction's stages, for people ------------------===//

#include "Reports/StageTable.h"

#include "Reductions/Exchange.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;

using llvm::formatv;
using Row = StageTable::Row;

static constexpr int64_t kShuffleBytes = 4;

std::string tile::countOf(int64_t number, StringRef noun) {
  return formatv("{0} {1}{2}", number, noun, number == 1 ? "" : "s");
}

static Row describeFirstStage(const PartialsPlan &partials) {
  const ReductionStage &stage = partials.plan.stages.front();
  Row row{.level = Level::Register,
          .radix = stage.radix,
          .bytes = partials.getPrivateBytes(),
          .action = "each thread "};
  if (partials.accumulation)
    row.action += "adds its iterations into " + countOf(stage.slots, "state");
  else
    row.action += formatv("folds {0} into {1}",
                          countOf(stage.radix * stage.slots, "element"),
                          countOf(stage.slots, "state"));
  return row;
}

static Row describeLanes(const ReductionStage &stage,
                         const Reducer::Traits &traits, bool isScan) {
  int64_t rounds = llvm::Log2_64(stage.radix), reduxes = 0;
  Row row{.level = Level::Lane, .radix = stage.radix, .action = ""};
  for (auto [part, type] : llvm::enumerate(traits.stateTypes)) {
    if (!isScan && usesRedux(traits, part, stage))
      reduxes += stage.slots;
    else
      row.shuffles +=
          stage.slots * rounds *
          llvm::divideCeilSigned(getStorageBytes(type), kShuffleBytes);
  }
  row.bytes = (row.shuffles + reduxes) * kShuffleBytes;

  SmallVector<std::string, 2> means;
  if (row.shuffles > 0)
    means.push_back(countOf(rounds, "round") + " of xor shuffles");
  if (reduxes > 0)
    means.push_back(formatv("{0} redux.sync", reduxes));
  row.action = stage.scatters ? "a lane keeps half of its states and sends half"
                              : llvm::join(means, " and ");
  return row;
}

static Row describeExchange(const ReductionStage &stage,
                            const PartialsPlan &partials) {
  Row row{.level = stage.level,
          .radix = stage.radix,
          .bytes = stage.slots * stage.scratch.slotStride *
                   partials.getSharedStateBytes() *
                   (partials.alternates ? 2 : 1),
          .barriers = 1,
          .action = "through shared memory"};
  if (stage.level == Level::Block) {
    row.barriers = partials.repeats;
    row.action = partials.repeats
                     ? "through the cluster's shared memory and barrier"
                     : "through the cluster's shared memory, with an mbarrier";
  } else if (partials.alternates) {
    row.action += ", in two halves by turns";
  } else if (!partials.isScratch()) {
    row.barriers = 2;
    row.action += ", once its last readers are done";
  }
  return row;
}

StageTable::StageTable(const PartialsPlan &partials)
    : rows({describeFirstStage(partials)}) {
  const Reduction &reduction = partials.reduction;
  for (const ReductionStage &stage : llvm::drop_begin(partials.plan.stages)) {
    if (stage.usesScratch())
      rows.push_back(describeExchange(stage, partials));
    else if (stage.level == Level::Lane)
      rows.push_back(
          describeLanes(stage, reduction.getTraits(), reduction.isScan()));
    else
      rows.push_back({.level = Level::Register,
                      .radix = stage.radix,
                      .action = "each thread merges its states into " +
                                std::to_string(stage.slots)});
  }
}

StageTable::StageTable(WarpReduceOp op) {
  ReductionStage stage;
  stage.radix = kWarpSize;
  rows.push_back(
      describeLanes(stage, getReducer(op)->getTraits(), /*isScan=*/false));
}

void StageTable::print(raw_ostream &os, unsigned indent) const {
  SmallVector<Row> all = rows;
  for (Level level : kLevels) {
    if (std::ranges::count(rows, level, &Row::level) != 0 ||
        (level == Level::Block && !blockMerge.empty()))
      continue;
    all.insert(
        llvm::find_if(all, [&](const Row &row) { return row.level > level; }),
        {.level = level, .action = "nothing to merge"});
  }

  auto printRow = [&](auto... cells) {
    std::string line = formatv("{0,-9} {1,7} {2,6} {3,9} {4,9}  {5}", cells...);
    os.indent(indent) << StringRef(line).rtrim() << "\n";
  };
  printRow("", "merges", "bytes", "shuffles", "barriers", "");
  for (const Row &row : all)
    printRow(getLevelName(row.level), row.radix, row.bytes, row.shuffles,
             row.barriers, row.action);
  if (!blockMerge.empty())
    printRow(getLevelName(Level::Block), "", "", "", "", blockMerge);
}
