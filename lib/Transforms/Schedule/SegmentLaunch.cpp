//===- SegmentLaunch.cpp - The launches for segmented reductions ----------===//
//
// A block streams an equal part of the elements through a segmented scan. Each
// tile's states wait in shared memory, from where the segments that end in it
// fetch their last. So a result is finished once, and neighbours are stored
// together.
//
// No block waits for another. Each leaves the state of the segment that it met
// half way, its head, and of the one that it leaves open, its tail. A second
// launch merges the tails before each head with it, in order.
//
//===----------------------------------------------------------------------===//

#include "Schedule/SegmentLaunch.h"

#include "Linalg/Host.h"
#include "Reducers.h"
#include "Schedule/Device.h"
#include "Schedule/FusedRows.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// What a thread takes of the segments' results at a time.
static constexpr int64_t kResultsPerThread = 4;

namespace {

/// One `tile.segment`. Each list has a buffer for each part of its state.
struct Channel {
  FoldLike fold;
  std::unique_ptr<Reducer> reducer;
  SmallVector<Type> types;
  /// Workspaces.
  SmallVector<Value> heads, tails;
  /// The carry ends in the flag.
  SmallVector<Value> carry, staged;
};

class SegmentLaunch {
public:
  SegmentLaunch(CodeBuilder &b, const FusedProblem &problem,
                const Schedule &schedule)
      : b(b), problem(problem), schedule(schedule), rows(b, problem, schedule),
        row(llvm::countr_zero(problem.row)),
        slot(llvm::countr_zero(problem.slots)), length(schedule.tile[row]),
        stateShape(schedule.tile),
        isSplit(schedule.strategy == Strategy::Split),
        offsets(getOffsets(problem.structure.compactions.front())->get()),
        total(b.index(problem.dims[row].extent)),
        groups(rows.countTiles(rows.kept)),
        // Empty segments have results even if there are no elements.
        tiles(b.max(rows.countTiles(problem.row), b.index(1))) {
    stateShape[row] = 1;
    guardOffsets(b, offsets, b.index(problem.getSlotDim().extent));
    steps = b.divideCeil(tiles, isSplit ? schedule.countParts(b, groups, tiles)
                                        : b.index(1));
    parts = isSplit ? b.divideCeil(tiles, steps) : b.index(1);
    for (Operation *op : problem.structure.compactions)
      addChannel({op});
    if (isSplit)
      headSegments =
          allocateTemporary(b, getAsOpFoldResult(b.mul(groups, parts)),
                            b.getI64Type(), "head_segments");
  }

  void emit() {
    {
      OpBuilder::InsertionGuard guard(b);
      reducePart(schedule.enterLaunch(b, problem.op, b.mul(groups, parts)));
    }
    if (!isSplit)
      return;
    setReason(b.getLaunch(), "segments that cross from one block's part into "
                             "the next are finished afterwards");
    Value later = b.add(parts, -1);
    Value block = schedule.enterLaunch(b, problem.op, b.mul(groups, later));
    finishHead(b.divide(block, later), b.add(b.wrap(block, later), 1));
  }

private:
  void addChannel(FoldLike fold) {
    Channel &channel = channels.emplace_back();
    channel.fold = fold;
    channel.reducer = fold.getReducer();
    Value states =
        b.mul(b.mul(groups, parts), ShapedType::getNumElements(stateShape));
    for (Type part : channel.reducer->getTraits().stateTypes) {
      Type type = channel.types.emplace_back(getValueType(part));
      if (!isSplit)
        continue;
      channel.heads.push_back(
          b.allocateWorkspace(states, type, false, "heads"));
      channel.tails.push_back(
          b.allocateWorkspace(states, type, false, "tails"));
    }
  }

  /// The states of `count` blocks from `first` on, side by side along the row.
  Value viewStates(Value workspace, Value first, OpFoldResult count) {
    auto extents = getAsIndexOpFoldResult(b.getContext(), stateShape);
    auto strides =
        getAsIndexOpFoldResult(b.getContext(), computeStrides(stateShape));
    int64_t size = ShapedType::getNumElements(stateShape);
    extents[row] = count;
    strides[row] = b.getIndexAttr(size);
    return StridedViewOp::create(
        b, workspace, getAsOpFoldResult(b.mul(first, size)), extents, strides);
  }

  SmallVector<Value> viewStates(ValueRange workspaces, Value block) {
    return llvm::map_to_vector(workspaces, [&](Value workspace) {
      return viewStates(workspace, block, b.getIndexAttr(1));
    });
  }

  void forEach(ArrayRef<int64_t> shape, function_ref<void(ValueRange)> body) {
    b.parallel(shape, body);
  }

  void startCarry(Channel &channel) {
    State start = channel.reducer->identity(b);
    start.push_back(b.integer(b.getI1Type(), 0));
    for (Value part : start) {
      channel.carry.push_back(
          b.allocateFragment(stateShape, part.getType(), "carry"));
      FillOp::create(b, channel.carry.back(), part);
    }
  }

  void reducePart(Value block) {
    FusedTile tile(b, problem, schedule.tile);
    rows.select(tile, rows.kept, b.divide(block, parts));
    Value first = b.mul(b.wrap(block, parts), steps);
    Value end = b.min(b.add(first, steps), tiles);
    Value origin = b.mul(first, length);
    SmallVector<Value> inputs = getInputs({}, rows.stores);
    for (Channel &channel : channels) {
      llvm::append_range(inputs, channel.fold.getSources());
      startCarry(channel);
    }
    tile.hoist(inputs, problem.row);
    OffsetRange range =
        OffsetRange::find(b, offsets, total, origin, b.mul(end, length));

    auto takeTile = [&](const State &state) -> State {
      Value number = b.name(state[0], "tile"), next = b.add(number, 1);
      FusedTile current = tile;
      current.select(row, b.mul(b.max(number, b.index(0)), length));
      rows.prefetchAhead(tile, current.getOrigin(row), inputs);
      current.load(inputs);
      TileSegments segments(b, {offsets, total, state[1], range.end},
                            current.getOrigin(row), length,
                            b.test(CmpIPredicate::eq, next, end));
      current.setSegments(row, segments);
      current.store(rows.stores);
      scan(current, segments);
      return {
          next, segments.getOwn().end,
          finishSegments(current, segments.getOwn(), origin, block, state[2])};
    };
    State last = b.repeat(
        {first, range.begin, b.index(-1)},
        [&](const State &state) {
          return b.test(CmpIPredicate::slt, state[0], end);
        },
        takeTile);
    if (!isSplit)
      return;
    StoreOp::create(b, b.resize(last[2], b.getI64Type()), headSegments, block);
    for (Channel &channel : channels)
      for (auto [part, tail] :
           llvm::zip(channel.carry, viewStates(channel.tails, block)))
        b.copy(part, tail);
  }

  void scan(FusedTile &tile, const TileSegments &segments) {
    Value flags = tile.allocate(problem.all, b.getI1Type(), "is_first");
    forEach(schedule.tile, [&](ValueRange at) {
      StoreOp::create(b, segments.isOffset(b, at[row]), flags, at);
    });
    for (Channel &channel : channels) {
      FoldLike fold = channel.fold;
      const Reducer::Traits &traits = channel.reducer->getTraits();
      auto sources = llvm::map_to_vector(fold.getSources(), [&](Value source) {
        return tile.compute(source, problem.all);
      });
      sources.push_back(flags);
      if (!traits.isSpeculatable)
        sources = tile.trim(fold, sources);
      auto states = llvm::map_to_vector(channel.types, [&](Type type) {
        return tile.allocate(problem.all, type, getName(fold));
      });
      ScanOp::create(
          b, CodeBuilder(fold.op).getLoc(),
          defineSegmented(fold, *channel.reducer, /*finishes=*/false), sources,
          states, channel.carry, channel.carry,
          traits.usesPosition ? tile.getOrigin(row) : nullptr, ValueRange(),
          b.getDenseI64ArrayAttr(row), UnitAttr(), UnitAttr(), TypeAttr(),
          UnitAttr(), IntegerAttr(), UnitAttr());
      for (Value state : states) {
        channel.staged.push_back(
            b.allocateShared(schedule.tile, getElementType(state), "prefixes"));
        b.copy(state, channel.staged.back());
      }
    }
  }

  /// Where the state of a segment's last element is staged.
  SmallVector<Value> getLast(ValueRange at, Value end, Value origin) {
    SmallVector<Value> last = at;
    last[slot] = b.index(0);
    last[row] = b.sub(b.add(end, -1), origin);
    return last;
  }

  /// Of those that end in the tile, but for one that began before `partOrigin`.
  /// Gives the number of that one, or else `head`.
  Value finishSegments(const FusedTile &tile, const OffsetRange &own,
                       Value partOrigin, Value block, Value head) {
    Value origin = tile.getOrigin(row);
    Value first = b.max(b.add(own.begin, -1), b.index(0));
    Value end = b.add(own.end, -1);
    if (isSplit) {
      Value isHead =
          b.both(b.test(CmpIPredicate::slt, first, end),
                 b.test(CmpIPredicate::slt, own.read(b, first), partOrigin));
      b.when(isHead,
             [&] { saveHeads(block, own.read(b, b.add(first, 1)), origin); });
      head = b.select(isHead, first, head);
      first = b.add(first, b.resize(isHead, b.getIndexType()));
    }

    int64_t batch = floorToPower(kResultsPerThread * schedule.threads /
                                 ShapedType::getNumElements(stateShape));
    Value count = b.sub(end, first);
    b.loop(count, batch, "done", [&](Value done) {
      Value start = b.add(first, done);
      auto fetch = [&](size_t number, ValueRange at) {
        const Channel &channel = channels[number];
        Value segment = b.add(start, at[slot]);
        Value bound = own.read(b, b.add(segment, 1));
        Value hasElements =
            b.both(b.test(CmpIPredicate::slt, segment, end),
                   b.test(CmpIPredicate::slt, own.read(b, segment), bound));
        return selectState(
            b, hasElements,
            b.readState(channel.staged, getLast(at, bound, origin)),
            channel.reducer->identity(b));
      };
      finish(tile, batch, start, b.min(b.sub(count, done), b.index(batch)),
             fetch);
    });
    return head;
  }

  void saveHeads(Value block, Value end, Value origin) {
    for (Channel &channel : channels) {
      SmallVector<Value> heads = viewStates(channel.heads, block);
      forEach(stateShape, [&](ValueRange at) {
        b.writeState(b.readState(channel.staged, getLast(at, end, origin)),
                     heads, at);
      });
    }
  }

  /// Computes what waits for `count` segments from `first` on. `getState` takes
  /// the number of a channel.
  void finish(FusedTile tile, int64_t most, Value first, Value count,
              function_ref<State(size_t, ValueRange)> getState) {
    tile.enterSlots(most, first, getAsOpFoldResult(count));
    auto results = llvm::map_to_vector(channels, [&](const Channel &channel) {
      return llvm::map_to_vector(channel.fold.op->getResults(), [&](Value it) {
        return tile.provide(it, getName(channel.fold));
      });
    });
    forEach(getShape(results.front().front()), [&](ValueRange at) {
      for (auto [number, channel, dests] : llvm::enumerate(channels, results))
        b.writeState(channel.reducer->finish(b, getState(number, at)), dests,
                     at);
    });
    tile.store(rows.lastStores);
  }

  void finishHead(Value group, Value part) {
    Value block = b.add(b.mul(group, parts), part);
    Value segment = b.resize(b.read(headSegments, block), b.getIndexType());
    b.when(b.test(CmpIPredicate::sge, segment, b.index(0)), [&] {
      Value begin = OffsetRange{offsets, total, {}, {}}.read(b, segment);
      Value passed = arith::MinUIOp::create(
          b, b.divide(begin, b.mul(steps, length)), part);
      Value count = b.sub(part, passed);
      auto merged = llvm::map_to_vector(channels, [&](const Channel &channel) {
        return mergeTails(channel, b.sub(block, count), count);
      });
      auto heads = llvm::map_to_vector(channels, [&](const Channel &channel) {
        return viewStates(channel.heads, block);
      });
      FusedTile tile(b, problem, schedule.tile);
      rows.select(tile, rows.kept, group);
      finish(tile, 1, segment, b.index(1), [&](size_t number, ValueRange at) {
        State earlier = b.readState(merged[number], at);
        return channels[number].reducer->combine(
            b, earlier, b.readState(heads[number], at));
      });
    });
  }

  SmallVector<Value> mergeTails(const Channel &channel, Value first,
                                Value count) {
    SmallVector<Value> tails, merged;
    for (auto [workspace, type] :
         llvm::zip_equal(channel.tails, channel.types)) {
      tails.push_back(viewStates(workspace, first, count));
      merged.push_back(b.allocateFragment(stateShape, type, "earlier"));
    }
    ReduceOp::create(
        b, defineMerger(channel.fold.op, *channel.reducer, /*finishes=*/false),
        tails, merged, b.getDenseI64ArrayAttr(row))
        ->setAttr(kNameAttr, b.getStringAttr(getName(channel.fold)));
    return merged;
  }

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  FusedRows rows;
  int row, slot;
  /// Of a tile along the row.
  int64_t length;
  SmallVector<int64_t> stateShape;
  bool isSplit;
  Value offsets, total, groups, tiles;
  /// A row has so many parts, each of so many tiles.
  Value parts, steps;
  /// For each block, the segment of its head, or -1.
  Value headSegments;
  SmallVector<Channel, 1> channels;
};

} // namespace

void tile::emitSegmentLaunches(CodeBuilder &b, const FusedProblem &problem,
                               const Schedule &schedule) {
  SegmentLaunch(b, problem, schedule).emit();
}
