//===- Signature.cpp - Checks a call against a function -------------------===//

#include "Signature.h"

#include "tile/Dialect/Limits.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>
#include <functional>
#include <utility>

using namespace mlir;
using namespace mlir::tile;
using llvm::Error;
using Kind = ElementType::Kind;

static constexpr int64_t kDynamic = PlanArgument::kDynamic;

Signature::Signature(StringRef name, ArrayRef<PlanArgument> arguments)
    : name(name), parameters(arguments) {
  llvm::StringMap<int> places;
  for (const PlanArgument &parameter : parameters) {
    SmallVector<int> &names = dimNames.emplace_back();
    for (const PlanArgument::Dimension &dim : parameter.dims)
      names.push_back(
          dim.name.empty()
              ? kUnnamed
              : places.try_emplace(dim.name, places.size()).first->second);
  }
  numDimNames = places.size();
}

Signature::Signature(const LaunchPlan &plan)
    : Signature(plan.name, plan.arguments) {
  if (!plan.resultExtents.empty())
    this->plan = plan;
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

static StringRef describe(const Argument &argument) {
  if (std::holds_alternative<Array>(argument))
    return "an array";
  if (std::holds_alternative<double>(argument))
    return "a float";
  if (std::holds_alternative<std::monostate>(argument))
    return "nothing";
  return "an integer";
}

static Error bindFloat(const PlanArgument &parameter, double value,
                       uint64_t &bits) {
  if (parameter.type.bytes == sizeof(double)) {
    bits = llvm::bit_cast<uint64_t>(value);
    return Error::success();
  }
  auto rounded = static_cast<float>(value);
  if (std::isinf(rounded) && !std::isinf(value))
    return refuse(parameter, "expected a value that fits f32, found {0:e}",
                  value);
  bits = llvm::bit_cast<uint32_t>(rounded);
  return Error::success();
}

template <typename Integer>
static Error bindInteger(const PlanArgument &parameter, Integer value,
                         uint64_t &bits) {
  if (parameter.type.kind == Kind::Float)
    return bindFloat(parameter, static_cast<double>(value), bits);
  unsigned width = getBitWidth(parameter.type);
  bool isSigned = parameter.type.kind == Kind::Signed;
  int64_t lowest = isSigned ? llvm::minIntN(width) : 0;
  uint64_t highest = llvm::maxUIntN(isSigned ? width - 1 : width);
  if (std::cmp_less(value, lowest) || std::cmp_greater(value, highest))
    return refuse(parameter, "expected a value from {0} to {1}, found {2}",
                  lowest, highest, value);
  bits = value;
  return Error::success();
}

static Error bindScalar(const PlanArgument &parameter, const Argument &argument,
                        uint64_t &bits) {
  if (const auto *value = std::get_if<int64_t>(&argument))
    return bindInteger(parameter, *value, bits);
  if (const auto *value = std::get_if<uint64_t>(&argument))
    return bindInteger(parameter, *value, bits);
  if (const auto *value = std::get_if<double>(&argument);
      value && parameter.type.kind == Kind::Float)
    return bindFloat(parameter, *value, bits);
  return refuse<ArgumentTypeError>(parameter,
                                   "expected a scalar of type {0}, found {1}",
                                   parameter.type.name, describe(argument));
}

//===----------------------------------------------------------------------===//
// Arrays
//===----------------------------------------------------------------------===//

/// "(?, 4096)"
static std::string formatList(ArrayRef<int64_t> values) {
  auto format = [](int64_t value) {
    return value == kDynamic ? "?" : std::to_string(value);
  };
  return "(" + llvm::join(llvm::map_range(values, format), ", ") + ")";
}

/// The extent, or the stride, that each dimension declares.
static SmallVector<int64_t>
getDeclared(const PlanArgument &parameter,
            int64_t PlanArgument::Dimension::*field) {
  return llvm::map_to_vector(parameter.dims, std::mem_fn(field));
}

static SmallVector<int64_t> getShape(const PlanArgument &parameter) {
  return getDeclared(parameter, &PlanArgument::Dimension::extent);
}

Error Signature::checkShape(unsigned index, const Argument &argument,
                            NamedExtents &named) const {
  const PlanArgument &parameter = parameters[index];
  const auto *array = std::get_if<Array>(&argument);
  if (!array)
    return refuse<ArgumentTypeError>(parameter,
                                     "expected an array of {0}, found {1}",
                                     parameter.type.name, describe(argument));
  if (array->type != parameter.type)
    return refuse<ArgumentTypeError>(parameter,
                                     "expected elements of type {0}, found {1}",
                                     parameter.type.name, array->type.name);
  if (array->shape.size() != parameter.dims.size())
    return refuse(parameter, "expected rank {0}, found rank {1} with shape {2}",
                  parameter.dims.size(), array->shape.size(),
                  formatList(array->shape));

  for (size_t dim = 0; dim < parameter.dims.size(); ++dim) {
    int64_t extent = array->shape[dim], declared = parameter.dims[dim].extent;
    if (extent < 0 || (declared != kDynamic && declared != extent))
      return refuse(parameter, "expected shape {0}, found {1}",
                    formatList(getShape(parameter)), formatList(array->shape));
    if (dimNames[index][dim] == kUnnamed)
      continue;
    NamedExtent &first = named[dimNames[index][dim]];
    if (!first.source)
      first = {extent, &parameter};
    else if (first.extent != extent)
      return refuse(parameter,
                    "expected extent {0} in dimension {1}, which is '{2}' as "
                    "in '{3}', found {4}",
                    first.extent, dim, parameter.dims[dim].name,
                    first.source->name, extent);
  }
  return Error::success();
}

static Error bindStrides(const PlanArgument &parameter, const Array &array,
                         bool isEmpty, SmallVectorImpl<int64_t> &strides) {
  SmallVector<int64_t> dense = getDenseStrides(array.shape);
  ArrayRef<int64_t> found = array.strides.empty() ? dense : array.strides;
  if (found.size() != dense.size())
    return refuse(parameter, "expected {0} strides, found {1}", dense.size(),
                  found.size());

  for (size_t dim = 0; dim < found.size(); ++dim) {
    int64_t declared =
        parameter.isContiguous ? dense[dim] : parameter.dims[dim].stride;
    // Array libraries put anything in a stride that no access uses.
    if (isEmpty || array.shape[dim] == 1) {
      strides.push_back(declared == kDynamic ? 0 : declared);
      continue;
    }
    if (found[dim] != declared) {
      if (parameter.isContiguous)
        return refuse(
            parameter,
            "expected a contiguous array, with strides {0}, found {1}",
            formatList(dense), formatList(found));
      if (declared != kDynamic)
        return refuse(parameter, "expected strides {0}, found {1}",
                      formatList(getDeclared(parameter,
                                             &PlanArgument::Dimension::stride)),
                      formatList(found));
    }
    if (found[dim] < 0)
      return refuse(parameter, "expected no negative stride, found {0}",
                    formatList(found));
    strides.push_back(found[dim]);
  }
  return Error::success();
}

/// False if each stride steps over all that the smaller ones reach.
static bool mayOverlapItself(const BoundArgument &array) {
  SmallVector<std::pair<int64_t, int64_t>, 6> steps;
  for (size_t dim = 0; dim < array.shape.size(); ++dim)
    if (array.shape[dim] > 1)
      steps.emplace_back(array.strides[dim], array.shape[dim]);
  llvm::sort(steps);
  int64_t reach = 0;
  for (auto [stride, extent] : steps) {
    if (stride <= reach)
      return true;
    reach += stride * (extent - 1);
  }
  return false;
}

/// The Python language and the index analysis rely on this to prove that an
/// index cannot wrap.
static Error checkSizes(const PlanArgument &parameter,
                        const BoundArgument &array) {
  for (size_t dim = 0; dim < array.shape.size(); ++dim)
    if (array.shape[dim] > kMaxExtent ||
        (array.bytes && array.strides[dim] > kMaxExtent))
      return refuse(parameter,
                    "expected extents and strides below 2^48, found shape {0} "
                    "with strides {1}",
                    formatList(array.shape), formatList(array.strides));
  return Error::success();
}

static Error bindArray(const PlanArgument &parameter, const Array &array,
                       BoundArgument &bound) {
  if (!parameter.readOnly && !array.writable)
    return refuse(parameter,
                  "expected a writable array, found a read-only one");

  bound.bits = reinterpret_cast<uintptr_t>(array.data);
  bound.shape = array.shape;
  bool isEmpty = llvm::is_contained(array.shape, 0);
  if (Error error = bindStrides(parameter, array, isEmpty, bound.strides))
    return error;
  if (isEmpty)
    return checkSizes(parameter, bound);

  if (!array.data)
    return refuse(parameter, "expected an address, found a null pointer");
  uint64_t span = 1;
  for (size_t dim = 0; dim < array.shape.size(); ++dim)
    span = llvm::SaturatingMultiplyAdd<uint64_t>(array.shape[dim] - 1,
                                                 bound.strides[dim], span);
  bound.bytes = llvm::SaturatingMultiply<uint64_t>(span, array.type.bytes);
  if (bound.bytes > INT64_MAX)
    return refuse(parameter,
                  "shape {0} with strides {1} does not fit in 64-bit addresses",
                  formatList(bound.shape), formatList(bound.strides));
  if (!parameter.readOnly && !parameter.isContiguous && mayOverlapItself(bound))
    return refuse(parameter,
                  "it is written, so it must not overlap itself, as shape {0} "
                  "with strides {1} may",
                  formatList(bound.shape), formatList(bound.strides));
  return checkSizes(parameter, bound);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

Error Signature::checkCount(size_t count) const {
  if (count == parameters.size())
    return Error::success();
  auto names = llvm::map_range(parameters, [](const PlanArgument &each) {
    return StringRef(each.name);
  });
  return llvm::make_error<ArgumentTypeError>(llvm::formatv(
      "'{0}' takes {1} argument{2} ({3}), found {4}", name, parameters.size(),
      parameters.size() == 1 ? "" : "s", llvm::join(names, ", "), count));
}

static std::string describeDevice(int device) {
  return device == kHostDevice ? "the host" : "GPU " + std::to_string(device);
}

Error Signature::placeCall(ArrayRef<Argument> arguments,
                           std::optional<Backend> backend, Call &call) const {
  bool needsGpu = backend && backend != Backend::Sim;
  call.device = needsGpu ? 0 : kHostDevice;
  const PlanArgument *first = nullptr;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto *array = std::get_if<Array>(&arguments[index]);
    if (!array)
      continue;
    if (!first) {
      first = &parameters[index];
      call.device = array->device;
    } else if (array->device != call.device) {
      return refuse(parameters[index],
                    "expected an array on {0}, as '{1}' is, found one on {2}",
                    describeDevice(call.device), first->name,
                    describeDevice(array->device));
    }
  }

  bool onGpu = call.device != kHostDevice;
  if (first && backend && needsGpu != onGpu)
    return refuse(*first,
                  "the back end expects an array on {0}, found one on {1}",
                  needsGpu ? "a GPU" : "the host", describeDevice(call.device));
  call.backend = backend.value_or(onGpu ? Backend::NVVM : Backend::Sim);
  return Error::success();
}

Error Signature::bind(ArrayRef<Argument> arguments,
                      std::optional<Backend> backend, Call &call) const {
  if (Error error = checkCount(arguments.size()))
    return error;
  NamedExtents named(numDimNames);
  for (unsigned index = 0; index < parameters.size(); ++index) {
    const PlanArgument &parameter = parameters[index];
    const Argument &argument = arguments[index];
    BoundArgument &bound = call.arguments.emplace_back();
    if (!parameter.isBuffer) {
      if (Error error = bindScalar(parameter, argument, bound.bits))
        return error;
      continue;
    }
    if (Error error = checkShape(index, argument, named))
      return error;
    if (Error error = bindArray(parameter, std::get<Array>(argument), bound))
      return error;
  }
  return placeCall(arguments, backend, call);
}

llvm::Expected<int64_t>
Signature::computeExtent(const PlanExtent &extent,
                         ArrayRef<Argument> arguments) const {
  SmallVector<int64_t> zeros;
  for (const PlanArgument &parameter : parameters)
    zeros.resize(std::max(zeros.size(), parameter.dims.size()));
  SmallVector<ArgumentValue, 8> call;
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments)) {
    uint64_t bits = 0;
    if (!parameter.isBuffer)
      if (Error error = bindScalar(parameter, argument, bits))
        return error;
    const auto *array = std::get_if<Array>(&argument);
    call.push_back(
        {static_cast<int64_t>(bits), array ? array->shape : zeros, zeros});
  }
  SmallVector<int64_t, 128> values;
  plan.evaluate(call, values);
  if (values[extent.value] < 0)
    return refuse(parameters[extent.argument],
                  "these arguments give its dimension {0} the extent {1}",
                  extent.dim, values[extent.value]);
  return values[extent.value];
}

llvm::Expected<SmallVector<int64_t>>
Signature::inferShape(unsigned index, ArrayRef<Argument> arguments) const {
  if (Error error = checkCount(arguments.size()))
    return error;
  if (index >= parameters.size() || !parameters[index].isBuffer)
    return llvm::make_error<ArgumentValueError>(
        llvm::formatv("'{0}' has no array argument at index {1}", name, index));

  NamedExtents named(numDimNames);
  for (unsigned other = 0; other < parameters.size(); ++other)
    if (parameters[other].isBuffer &&
        !std::holds_alternative<std::monostate>(arguments[other]))
      if (Error error = checkShape(other, arguments[other], named))
        return error;

  SmallVector<int64_t> shape = getShape(parameters[index]);
  for (const PlanExtent &extent : plan.resultExtents)
    if (extent.argument == index)
      if (Error error =
              computeExtent(extent, arguments).moveInto(shape[extent.dim]))
        return error;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] != kDynamic)
      continue;
    int place = dimNames[index][dim];
    if (place == kUnnamed || !named[place].source)
      return refuse(parameters[index],
                    "cannot tell the extent of dimension {0}; give it a name "
                    "in tile.dims that an input has too",
                    dim);
    shape[dim] = named[place].extent;
  }
  return shape;
}
