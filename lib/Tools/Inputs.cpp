//===- Inputs.cpp - Arguments from tile-run's command line ----------------===//

#include "Inputs.h"

#include "Elements.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <random>

using namespace llvm;
using namespace mlir::tile;

/// What --dim calls a dimension.
static std::string getDimName(const PlanArgument &parameter, size_t dim) {
  if (!parameter.dims[dim].name.empty())
    return parameter.dims[dim].name;
  return parameter.name + "." + std::to_string(dim);
}

static Error inArgument(const PlanArgument &parameter, Error error) {
  if (!error)
    return error;
  return createStringError("argument '" + parameter.name +
                           "': " + toString(std::move(error)));
}

/// Splits each `name=value` given to `flag`.
static Expected<StringMap<StringRef>>
parseAssignments(StringRef flag, ArrayRef<std::string> assignments,
                 ArrayRef<std::string> names) {
  StringMap<StringRef> values;
  for (StringRef assignment : assignments) {
    auto [name, value] = assignment.rsplit('=');
    auto fail = [&](const Twine &problem) {
      return createStringError(flag + " '" + assignment + "': " + problem);
    };
    if (value.trim().empty())
      return fail("expected NAME=VALUE");
    if (names.empty())
      return fail("the function has nothing to set");
    if (!is_contained(names, name))
      return fail("expected one of the names " + join(names, ", "));
    if (count(names, name) > 1)
      return fail("several arguments are named '" + name + "'");
    if (!values.try_emplace(name, value.trim()).second)
      return fail("'" + name + "' is given twice");
  }
  return values;
}

namespace {
class InputBuilder {
public:
  InputBuilder(ArrayRef<PlanArgument> parameters, uint64_t seed)
      : parameters(parameters), random(seed) {}

  Error readDims(ArrayRef<std::string> dims);
  Error readArgs(ArrayRef<std::string> args);
  Error build(const PlanArgument &parameter, Input &input);

private:
  Error readLiteral(const PlanArgument &parameter, StringRef text);
  Expected<SmallVector<int64_t>> getShape(const PlanArgument &parameter) const;
  Error fill(const PlanArgument &parameter, HostArray &array);

  ArrayRef<PlanArgument> parameters;
  std::mt19937_64 random;
  StringMap<int64_t> extents;
  StringMap<StringRef> values;
  DenseMap<const PlanArgument *, Literal> literals;
};
} // namespace

Error InputBuilder::readDims(ArrayRef<std::string> dims) {
  SmallVector<std::string> names;
  // An extent with a name also goes by its place.
  StringMap<std::string> canonical;
  for (const PlanArgument &parameter : parameters) {
    for (auto [dim, declared] : enumerate(parameter.dims)) {
      std::string name = getDimName(parameter, dim);
      if (declared.extent != PlanArgument::kDynamic)
        continue;
      if (!is_contained(names, name))
        names.push_back(name);
      canonical[parameter.name + "." + std::to_string(dim)] = name;
    }
  }
  auto renamed = map_to_vector(dims, [&](StringRef assignment) {
    StringRef name = assignment.rsplit('=').first;
    if (is_contained(names, name) || !canonical.contains(name))
      return assignment.str();
    return canonical.at(name) + assignment.drop_front(name.size()).str();
  });
  sort(renamed);
  renamed.erase(unique(renamed), renamed.end());

  StringMap<StringRef> given;
  if (Error error = parseAssignments("--dim", renamed, names).moveInto(given))
    return error;
  for (const auto &[name, text] : given)
    if (text.getAsInteger(10, extents[name]) || extents[name] < 0)
      return createStringError("--dim '" + name +
                               "': expected an extent, found '" + text + "'");
  return Error::success();
}

Error InputBuilder::readArgs(ArrayRef<std::string> args) {
  auto names = to_vector(map_range(
      parameters, [](const PlanArgument &each) { return each.name; }));
  if (Error error = parseAssignments("--arg", args, names).moveInto(values))
    return error;
  for (const PlanArgument &parameter : parameters)
    if (StringRef text = values.lookup(parameter.name);
        parameter.isBuffer && text.starts_with("["))
      if (Error error = readLiteral(parameter, text))
        return inArgument(parameter, std::move(error));
  return Error::success();
}

Error InputBuilder::readLiteral(const PlanArgument &parameter, StringRef text) {
  Literal &literal = literals[&parameter];
  if (Error error = Literal::parse(text, parameter.type, parameter.dims.size())
                        .moveInto(literal))
    return error;
  for (auto [dim, found] : enumerate(literal.shape)) {
    if (found == PlanArgument::kDynamic)
      continue;
    int64_t extent = parameter.dims[dim].extent;
    if (extent == PlanArgument::kDynamic)
      extent =
          extents.try_emplace(getDimName(parameter, dim), found).first->second;
    if (extent != found)
      return createStringError(
          formatv("expected extent {0} in dimension {1}, found {2}", extent,
                  dim, found));
  }
  return Error::success();
}

Expected<SmallVector<int64_t>>
InputBuilder::getShape(const PlanArgument &parameter) const {
  SmallVector<int64_t> shape;
  for (auto [dim, declared] : enumerate(parameter.dims)) {
    int64_t &extent = shape.emplace_back(declared.extent);
    if (extent != PlanArgument::kDynamic)
      continue;
    std::string name = getDimName(parameter, dim);
    if (!extents.contains(name))
      return createStringError(formatv(
          "dimension {0} is dynamic; give it with --dim {1}=N", dim, name));
    extent = extents.at(name);
  }
  return shape;
}

Error InputBuilder::fill(const PlanArgument &parameter, HostArray &array) {
  StringRef text = values.lookup(parameter.name);
  if (text.empty())
    text = parameter.readOnly ? "random" : "0";

  ElementType type = parameter.type;
  if (auto literal = literals.find(&parameter); literal != literals.end()) {
    array.fill([&](int64_t index) { return literal->second.elements[index]; });
  } else if (text == "random") {
    array.fill([&](int64_t) { return getRandomElement(type, random()); });
  } else if (text == "iota") {
    array.fill([&](int64_t index) { return getIotaElement(type, index); });
  } else {
    Expected<uint64_t> constant = parseElement(type, text);
    if (!constant)
      return constant.takeError();
    array.fill([&](int64_t) { return *constant; });
  }
  return Error::success();
}

Error InputBuilder::build(const PlanArgument &parameter, Input &input) {
  if (parameter.isBuffer) {
    Expected<SmallVector<int64_t>> shape = getShape(parameter);
    if (!shape)
      return shape.takeError();
    Expected<HostArray> array = HostArray::allocate(parameter, *shape);
    if (!array)
      return array.takeError();
    return fill(parameter, input.array.emplace(std::move(*array)));
  }

  if (!values.contains(parameter.name))
    return createStringError("a scalar needs a value; give it with --arg " +
                             parameter.name + "=VALUE");
  Expected<uint64_t> bits =
      parseElement(parameter.type, values.at(parameter.name));
  if (!bits)
    return bits.takeError();
  input.scalar = toArgument(parameter.type, *bits);
  return Error::success();
}

Expected<std::vector<Input>> mlir::tile::makeInputs(const Kernel &kernel,
                                                    ArrayRef<std::string> args,
                                                    ArrayRef<std::string> dims,
                                                    uint64_t seed) {
  ArrayRef<PlanArgument> parameters = kernel.getParameters();
  InputBuilder builder(
      parameters.take_until(std::mem_fn(&PlanArgument::isResult)), seed);
  if (Error error = builder.readDims(dims))
    return error;
  if (Error error = builder.readArgs(args))
    return error;
  std::vector<Input> inputs(parameters.size());
  SmallVector<mlir::tile::Argument> known(parameters.size());
  for (auto [index, parameter, input] : enumerate(parameters, inputs)) {
    if (!parameter.isResult) {
      if (Error error = builder.build(parameter, input))
        return inArgument(parameter, std::move(error));
      known[index] = input.array ? input.array->getView() : input.scalar;
      continue;
    }
    Expected<SmallVector<int64_t>> shape = kernel.inferShape(index, known);
    if (!shape)
      return shape.takeError();
    if (Error error =
            HostArray::allocate(parameter, *shape).moveInto(input.array))
      return inArgument(parameter, std::move(error));
  }
  return inputs;
}
