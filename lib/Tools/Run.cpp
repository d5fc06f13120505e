//===- Run.cpp - tile-run -------------------------------------------------===//

#include "CommandLine.h"
#include "Inputs.h"
#include "tile/Runtime/DeviceBuffer.h"
#include "tile/Tools/Tools.h"

using namespace llvm;
using namespace mlir::tile;

/// CUDA_VISIBLE_DEVICES picks among several.
static constexpr int kFirstGpu = 0;

/// Runs on the inputs themselves, or on copies on the GPU, which it reads back.
static Error runOn(const Kernel &kernel, ArrayRef<Input> inputs,
                   const RunOptions &options) {
  SmallVector<mlir::tile::Argument> arguments;
  SmallVector<std::pair<DeviceBuffer, const HostArray *>> copies;
  for (const Input &input : inputs) {
    if (!input.array) {
      arguments.push_back(input.scalar);
      continue;
    }
    Array view = input.array->getView();
    if (options.backend != Backend::Sim) {
      Expected<DeviceBuffer> copy =
          DeviceBuffer::upload(input.array->getBytes(), kFirstGpu);
      if (!copy)
        return copy.takeError();
      view.data = copy->data();
      view.device = kFirstGpu;
      copies.emplace_back(std::move(*copy), &*input.array);
    }
    arguments.push_back(view);
  }

  if (Error error = kernel.run(arguments, options))
    return error;
  for (const auto &[copy, array] : copies)
    if (Error error = copy.download(array->getBytes()))
      return error;
  return Error::success();
}

int mlir::tile::runMain(int argc, char **argv) {
  KernelOptions options;
  cl::cat ours(options.category);
  cl::opt<Backend> backend(
      "backend", cl::desc("Where to run"), cl::init(Backend::Sim),
      cl::values(clEnumValN(Backend::Sim, "sim", "The simulator (default)"),
                 clEnumValN(Backend::NVVM, "nvvm", "A GPU, from PTX"),
                 clEnumValN(Backend::CUDA, "cuda", "A GPU, from CUDA C")),
      ours);
  cl::list<std::string> args(
      "arg",
      cl::desc("An argument: [[1,2],[3,4]], a constant, iota or random "
               "(default: 0 if written, else random)"),
      cl::value_desc("name=value"), ours);
  cl::list<std::string> dims(
      "dim", cl::desc("A dynamic extent, by its name in tile.dims or as x.0"),
      cl::value_desc("name=extent"), ours);
  cl::opt<uint64_t> seed(
      "seed", cl::desc("Seeds random inputs and the simulator's order"),
      cl::value_desc("N"), ours);
  cl::opt<bool> full("full", cl::desc("Print every element of large arrays"),
                     ours);

  auto run = [&](const Kernel &kernel) -> Error {
    ArrayRef<PlanArgument> parameters = kernel.getParameters();
    Expected<std::vector<Input>> inputs = makeInputs(kernel, args, dims, seed);
    if (!inputs)
      return inputs.takeError();
    if (Error error =
            runOn(kernel, *inputs, {.backend = backend, .seed = seed}))
      return error;
    for (auto [parameter, input] : zip(parameters, *inputs)) {
      if (!input.array || (parameter.readOnly && !parameter.isResult))
        continue;
      input.array->print(outs() << parameter.name << " = ", full);
      outs() << "\n";
    }
    return Error::success();
  };
  return options.runTool(
      argc, argv, "Runs a tile program and prints what it writes\n",
      [&](const Program &program) { return program.withKernel(run); });
}
