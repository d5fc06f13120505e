//===- Launch.cpp - What the blocks of one run share ----------------------===//

#include "Launch.h"

#include "llvm/ADT/AddressRanges.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;

Report::Report(const Program &program, SimulationError::Kind kind,
               uint32_t instruction, const Twine &message)
    : program(program), kind(kind),
      text((program.sources[instruction].location + ": error: " + message)
               .str()),
      assertion(program.sources[instruction].message) {}

Report &Report::note(uint32_t instruction, const Twine &message) {
  text += formatv("\n{0}: note: {1}", program.sources[instruction].location,
                  message);
  return *this;
}

Report &Report::noteAllocation(const BufferInfo &buffer) {
  if (buffer.space != BufferInfo::Space::Global)
    text += formatv("\n{0}: note: '{1}' is allocated here", buffer.location,
                    buffer.name);
  return *this;
}

Report::operator Error() const {
  return llvm::make_error<SimulationError>(kind, text, assertion.str());
}

Error Launch::bind(ArrayRef<Argument> arguments) {
  if (arguments.size() != program.parameters.size())
    return llvm::createStringError(
        formatv("'{0}' takes {1} arguments, but got {2}", program.name,
                program.parameters.size(), arguments.size()));

  globals.resize(arguments.size());
  for (auto [parameter, argument, global] :
       llvm::zip_equal(program.parameters, arguments, globals)) {
    auto refuse = [&](StringRef expected) {
      return llvm::createStringError(
          formatv("argument '{0}' of '{1}' must be {2}", parameter.name,
                  program.name, expected));
    };
    const auto *map = std::get_if<TensorMap>(&argument);
    if (parameter.isTensorMap != (map != nullptr))
      return refuse(map ? "no tensor map" : "a tensor map");
    if (map) {
      tensorMaps[&argument - arguments.begin()] = *map;
      continue;
    }
    global.array = std::get_if<Buffer>(&argument);
    if (parameter.isBuffer != (global.array != nullptr))
      return refuse(parameter.isBuffer ? "a buffer" : "a scalar");
    if (!parameter.isBuffer) {
      uint64_t bits = std::get<Scalar>(argument).bits;
      scalars.push_back(
          {parameter.slot, bits & llvm::maxUIntN(parameter.width)});
      continue;
    }
    auto footprint =
        Footprint::get(global.array->extents, global.array->strides);
    if (!footprint || (!global.array->data && footprint->contains(0, 1)))
      return refuse("an array in memory, with a stride for each extent");
    global.footprint = *footprint;
  }
  for (const BufferInfo &buffer : program.buffers) {
    if (buffer.contents.empty())
      continue;
    Buffer &table =
        tables.emplace_back(Buffer{const_cast<char *>(buffer.contents.data()),
                                   {static_cast<int64_t>(buffer.size)},
                                   {1}});
    globals.push_back(
        {&table, *Footprint::get(table.extents, table.strides), nullptr});
  }
  assignHistories();
  return Error::success();
}

/// A writable argument has a history of its own, unless it overlaps another.
/// All those that do, and all that they overlap, share one.
void Launch::assignHistories() {
  auto getRange = [&](const BufferInfo &buffer) {
    const GlobalBuffer &global = globals[buffer.start];
    auto base = reinterpret_cast<uintptr_t>(global.array->data);
    uint64_t begin = base + global.footprint.getBegin() * buffer.elementBytes;
    uint64_t end = base + global.footprint.getEnd() * buffer.elementBytes;
    return llvm::AddressRange(std::min(begin, end), end);
  };
  auto arguments =
      llvm::make_filter_range(program.buffers, [](const BufferInfo &buffer) {
        return buffer.space == BufferInfo::Space::Global;
      });

  auto common = std::make_shared<GlobalHistory>();
  for (const BufferInfo &buffer : arguments) {
    bool aliases = llvm::any_of(arguments, [&](const BufferInfo &other) {
      return &other != &buffer && !(buffer.readOnly && other.readOnly) &&
             getRange(buffer).intersects(getRange(other));
    });
    if (buffer.readOnly && !aliases)
      continue;
    auto history = aliases ? common : std::make_shared<GlobalHistory>();
    history->cellBytes = std::min(history->cellBytes, buffer.elementBytes);
    globals[buffer.start].history = history;
  }
}

/// The latest write to a cell, atomic or not.
static Access getLastWrite(GlobalHistory &history, uint64_t cell) {
  Access last = history.writers[cell];
  for (Access write : history.logs[cell].atomicWrites.get())
    if (write.time >= last.time)
      last = write;
  return last;
}

Error Launch::checkZeroed() const {
  for (const BufferInfo &buffer : program.buffers) {
    if (buffer.space != BufferInfo::Space::Global)
      continue;
    const GlobalBuffer &global = globals[buffer.start];
    if (!global.array->isZeroed || !global.history)
      continue;
    StringRef bytes(static_cast<const char *>(global.array->data),
                    global.footprint.getEnd() * buffer.elementBytes);
    size_t dirty = bytes.find_first_not_of('\0');
    if (dirty == StringRef::npos)
      continue;
    Access write = getLastWrite(
        *global.history, reinterpret_cast<uintptr_t>(bytes.data() + dirty) /
                             global.history->cellBytes);
    return report(SimulationError::Kind::Protocol, write.instruction,
                  formatv("'{0}' is a zeroed workspace, but {1} leaves "
                          "'{0}'[{2}] other than zero",
                          buffer.name,
                          describeThread(write.block, write.thread),
                          dirty / buffer.elementBytes));
  }
  return Error::success();
}

Grid Launch::getBlockId(uint32_t block) const {
  return {block % grid[0], block / grid[0] % grid[1],
          block / grid[0] / grid[1]};
}

std::string Launch::describeBlock(uint32_t block) const {
  auto [x, y, z] = getBlockId(block);
  return formatv("block ({0}, {1}, {2})", x, y, z);
}

std::string Launch::describeThread(uint32_t block, unsigned thread) const {
  return formatv("thread {0} of {1}", thread, describeBlock(block));
}
