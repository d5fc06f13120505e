//===- Handoff.cpp - How blocks hand each other states --------------------===//

#include "Schedule/Handoff.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

Value tile::countIn(CodeBuilder &b, Value counters, Value which, Value count,
                    Ordering ordering) {
  Type word = b.getI32Type();
  Value ticket = b.allocateShared(1, word, "ticket");
  Value first = b.index(0);
  auto toIndex = [&](Value number) -> Value {
    return arith::IndexCastUIOp::create(b, b.getIndexType(), number);
  };
  b.when(b.isZero(ThreadIdOp::create(b, b.getIndexType())), [&] {
    auto arrive = [&]() -> Value {
      Value before = RmwOp::create(b, word, AtomicKind::Add, ordering,
                                   createScalar(b, word, 1), counters, which);
      b.when(b.compare(arith::CmpIPredicate::eq, toIndex(before),
                       b.add(count, -1)),
             [&] {
               AtomicStoreOp::create(b, Ordering::Relaxed,
                                     createScalar(b, word, 0), counters, which);
             });
      return before;
    };
    // A block that is alone saves itself the round trip.
    Value before =
        b.choose(b.compare(arith::CmpIPredicate::ne, count, b.index(1)), arrive,
                 createScalar(b, word, 0));
    StoreOp::create(b, before, ticket, first);
  });
  return toIndex(LoadOp::create(b, word, ticket, first, nullptr));
}

void tile::inLastBlock(CodeBuilder &b, Value counters, Value which, Value count,
                       function_ref<void()> merge) {
  BarrierOp::create(b);
  Value before = countIn(b, counters, which, count, Ordering::AcqRel);
  b.when(b.compare(arith::CmpIPredicate::eq, before, b.add(count, -1)), merge);
}

Crew::Crew(CodeBuilder &b, Value groups, Value count) : b(b), count(count) {
  auto allocate = [&](StringRef name) {
    return b.allocateWorkspace(groups, b.getI32Type(), /*zeroed=*/true, name);
  };
  started = allocate("started");
  arrived = allocate("arrivals");
  released = allocate("released");
}

void Crew::signOn(Value group) { signIn(b, started, group); }

void Crew::callRoll(Value group) {
  Type word = b.getI32Type();
  present = b.choose(
      b.isZero(ThreadIdOp::create(b, b.getIndexType())),
      [&]() -> Value {
        return AtomicLoadOp::create(b, word, Ordering::Relaxed, started, group);
      },
      b.integer(word, 0));
}

/// The low half of `arrived` counts those that stay, the high half the others.
void Crew::gather(Value group, function_ref<void(Value, Value)> merge) {
  using arith::CmpIPredicate;
  Type word = b.getI32Type();
  Value zero = b.integer(word, 0), one = b.integer(word, 1);
  Value half = b.integer(word, 1 << 16), all = b.resize(count, word);
  Value isFirst = b.isZero(ThreadIdOp::create(b, b.getIndexType()));
  auto isPending = [&](Value counts) {
    return b.test(CmpIPredicate::ne, all,
                  b.add(b.wrap(counts, half), b.divide(counts, half)));
  };

  Value crew = b.allocateShared(2, word, "crew");
  BarrierOp::create(b);
  b.when(isFirst, [&] {
    Value stays = b.test(CmpIPredicate::eq, all, present);
    Value before = RmwOp::create(b, word, AtomicKind::Add, Ordering::AcqRel,
                                 b.select(stays, one, half), arrived, group);
    auto await = [&] {
      Value counts = b.add(before, one);
      counts = b.choose(
          isPending(counts),
          [&] { return poll(b, arrived, group, isPending, Ordering::Acquire); },
          counts);
      RmwOp::create(b, word, AtomicKind::Add, Ordering::Relaxed, one, released,
                    group);
      return b.wrap(counts, half);
    };
    Value members = b.choose(stays, await, zero);
    StoreOp::create(b, b.wrap(before, half), crew, b.index(0));
    StoreOp::create(b, members, crew, b.index(1));
  });
  Value place = b.read(crew, b.index(0)), members = b.read(crew, b.index(1));
  b.when(b.test(CmpIPredicate::ne, members, zero), [&] {
    merge(b.resize(place, b.getIndexType()),
          b.resize(members, b.getIndexType()));
    // The last place has the least to merge.
    Value isLast = b.test(CmpIPredicate::eq, b.add(place, one), members);
    b.when(b.both(isFirst, isLast), [&] {
      poll(b, released, group,
           [&](Value it) { return b.test(CmpIPredicate::ne, it, members); });
      for (Value counters : {started, arrived, released})
        AtomicStoreOp::create(b, Ordering::Relaxed, zero, counters, group);
    });
  });
}

Value tile::poll(CodeBuilder &b, Value words, Value which,
                 function_ref<Value(Value)> isPending, Ordering ordering) {
  Type type = getElementType(words);
  auto load = [&](OpBuilder &, Location, ValueRange) {
    Value word = AtomicLoadOp::create(b, type, ordering, words, which);
    scf::ConditionOp::create(b, isPending(word), word);
  };
  auto retry = [&](OpBuilder &, Location, ValueRange) {
    scf::YieldOp::create(b);
  };
  return scf::WhileOp::create(b, type, ValueRange(), load, retry).getResult(0);
}

void tile::signIn(CodeBuilder &b, Value counters, Value which) {
  Type word = b.getI32Type();
  b.when(b.isZero(ThreadIdOp::create(b, b.getIndexType())), [&] {
    RmwOp::create(b, word, AtomicKind::Add, Ordering::Relaxed,
                  createScalar(b, word, 1), counters, which);
  });
}

void tile::awaitSignatures(CodeBuilder &b, Value counters, Value which,
                           Value count) {
  Type word = b.getI32Type();
  Value wanted = arith::IndexCastOp::create(b, word, count);
  b.when(b.isZero(ThreadIdOp::create(b, b.getIndexType())), [&] {
    poll(b, counters, which, [&](Value found) -> Value {
      return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, found, wanted);
    });
    AtomicStoreOp::create(b, Ordering::Relaxed, createScalar(b, word, 0),
                          counters, which);
  });
  BarrierOp::create(b);
}
