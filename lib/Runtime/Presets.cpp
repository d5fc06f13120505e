//===- Presets.cpp - Which outputs a call sets first ----------------------===//

#include "Presets.h"

#include "tile/Dialect/Buffers.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Transforms/Outputs.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::Error;

static uint64_t getBits(TypedAttr number) {
  if (auto real = dyn_cast_if_present<FloatAttr>(number))
    return real.getValue().bitcastToAPInt().getZExtValue();
  return number ? cast<IntegerAttr>(number).getValue().getZExtValue() : 0;
}

static TypedAttr getNumber(uint64_t bits, Type type) {
  APInt value(type.getIntOrFloatBitWidth(), bits);
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(real.getFloatSemantics(), value));
  return IntegerAttr::get(type, value);
}

llvm::Expected<Presets> Presets::plan(Source &source,
                                      ArrayRef<unsigned> outputs) {
  return source.produce([&]() -> FailureOr<Presets> {
    OwningOpRef<ModuleOp> copy = source.getModule().clone();
    FailureOr<OutputPresets> planned =
        planOutputs(source.getFunction(*copy), outputs);
    if (failed(planned))
      return failure();
    FailureOr<LaunchPlan> conditions = LaunchPlan::read(*planned->conditions);
    if (failed(conditions))
      return failure();
    Presets presets;
    presets.conditions = std::move(*conditions);
    for (const OutputPreset &output : planned->outputs)
      presets.outputs.push_back(
          {{output.argument, getBits(output.initial), !output.initial},
           output.isOverwritten,
           output.guards});
    return presets;
  });
}

Error Presets::select(Call &call) const {
  if (outputs.empty())
    return Error::success();
  SmallVector<int64_t, 128> values;
  conditions.evaluate(call.getValues(), values);
  auto holds = [&](unsigned guard) {
    return values[conditions.guards[guard].condition] != 0;
  };
  for (const Output &output : outputs) {
    if (call.arguments[output.preset.argument].bytes == 0 ||
        (output.isOverwritten && holds(*output.isOverwritten)))
      continue;
    for (unsigned guard : output.guards)
      if (!holds(guard))
        return llvm::make_error<ArgumentValueError>(
            "'" + conditions.name +
            "' refuses these arguments: " + conditions.guards[guard].message);
    call.presets.push_back(output.preset);
  }
  return Error::success();
}

void Presets::annotate(func::FuncOp lowered) const {
  for (const Output &output : outputs) {
    const auto &[argument, bits, isUndefined] = output.preset;
    if (!isUndefined)
      lowered.setArgAttr(
          argument, kInitialAttr,
          getNumber(bits, getValueType(lowered.getArgumentTypes()[argument])));
  }
}
