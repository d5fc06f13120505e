//===- Specializer.cpp - What a call adds to the declarations -------------===//

#include "Specializer.h"

#include "ReusedRows.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/Builders.h"
#include "tile/Dialect/Ops.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::Error;

static constexpr size_t kMaxOpenStrides = 32;
/// Extents above 2 to this power are all just long. With rows in powers of 8,
/// that makes seven classes.
static constexpr unsigned kLargestSizeClass = 15;
static constexpr uint8_t kRowClassStep = 3;
/// The same for the length of a row, up to what a cluster takes.
static constexpr unsigned kLargestLengthClass = 19;

/// From this power on, a row that is held in registers also has a class at
/// three quarters of each, or too many of them would be padding.
static constexpr uint32_t kFirstHalvedClass = 512;

/// So few rows take as long as a launch does, even if each is padded to the
/// first of these lengths. Up to the second, powers of two will do.
static constexpr int64_t kFewRows = 4096;
static constexpr uint32_t kShortestOfFew = 512, kLongestOfFew = 2048;

/// Vectors under 16 bytes are worth a variant only if they are this wide, and
/// the array takes longer than a launch does.
static constexpr int64_t kLeastVectorBytes = 4;
static constexpr uint64_t kLargeArrayBytes = 4 << 20;

static SizeClass classifyCount(int64_t extent) {
  uint64_t bits = llvm::alignTo(
      llvm::Log2_64_Ceil(std::max<int64_t>(extent, 1)), kRowClassStep);
  return {0, bits <= kLargestSizeClass ? 1U << bits : 0};
}

static SizeClass classifyLength(int64_t extent) {
  if (extent > int64_t{1} << kLargestLengthClass)
    return {};
  uint32_t power = llvm::bit_ceil(static_cast<uint32_t>(extent));
  if (power < kFirstHalvedClass)
    return {power > 1 ? power / 2 + 1 : 0, power};
  uint32_t threeQuarters = power / 4 * 3;
  return extent <= threeQuarters ? SizeClass{power / 2 + 1, threeQuarters}
                                 : SizeClass{threeQuarters + 1, power};
}

/// Whether the compiler chooses its kernel, from the shapes.
static bool isFused(Operation *user) {
  return isa<bufferization::ToTensorOp,
             bufferization::MaterializeInDestinationOp>(user) ||
         isa<FusionOp>(user->getParentOp()) || isWholeTensorOp(user) ||
         (isa<StridedViewOp>(user) && llvm::any_of(user->getUsers(), isFused));
}

/// The elements in the widest access.
static int64_t getVectorLength(const PlanArgument &array) {
  return kMaxAccessBytes >> llvm::Log2_64(array.type.bytes);
}

/// The dimension that wide accesses can run along.
static std::optional<unsigned> findUnitStride(const PlanArgument &array) {
  for (unsigned dim = array.dims.size(); dim-- > 0;)
    if (array.dims[dim].stride == 1 && array.dims[dim].extent != 1)
      return dim;
  return std::nullopt;
}

/// The dimension that rows run along: that one, or else the last.
static std::optional<unsigned> findLength(const PlanArgument &array) {
  if (array.dims.empty())
    return std::nullopt;
  return findUnitStride(array).value_or(array.dims.size() - 1);
}

static bool isVector(const PlanArgument &array) {
  return llvm::count_if(array.dims, [](const PlanArgument::Dimension &dim) {
           return dim.extent != 1;
         }) == 1;
}

/// Whether `name` counts the rows of some array. Such a count changes from call
/// to call, and a vector of results for each row must not cause a compilation.
static bool countsRows(StringRef name, ArrayRef<PlanArgument> parameters,
                       size_t leastRank = 0) {
  for (const PlanArgument &array : parameters)
    for (auto [place, dim] : llvm::enumerate(array.dims))
      if (!name.empty() && dim.name == name && dim.stride != 1 &&
          place != findLength(array) && !isVector(array) &&
          array.dims.size() >= leastRank)
        return true;
  return false;
}

/// Whether a row stays on chip decides how dependent reductions are computed. A
/// lone vector then needs the classes of a row, to get the same bits.
static bool takesVectorAsRow(func::FuncOp source,
                             ArrayRef<PlanArgument> parameters) {
  return llvm::all_of(parameters,
                      [](const PlanArgument &array) {
                        return array.dims.size() < 2 || isVector(array);
                      }) &&
         llvm::any_of(llvm::make_pointer_range(source.getOps()), spreadsTotal);
}

static bool hasProducts(func::FuncOp source) {
  WalkResult walk = source.walk([](Operation *op) {
    return WalkResult(failure(isa<GemmOp, DotOp>(op)));
  });
  return walk.wasInterrupted();
}

Specializer::Specializer(func::FuncOp source, ArrayRef<PlanArgument> parameters,
                         bool isLowered)
    : parameters(parameters), open(parameters.size()),
      streamed(StreamedPair::collect(source)), isLowered(isLowered),
      multiplies(hasProducts(source)) {
  bool isVectorRow = takesVectorAsRow(source, parameters);
  SmallVector<std::pair<unsigned, unsigned>> reused = findReusedRows(source);
  for (unsigned index = 0; index < parameters.size(); ++index) {
    const PlanArgument &array = parameters[index];
    if (isLowered || !array.isBuffer)
      continue;
    auto isOpen = [&](StringRef key) { return !source.getArgAttr(index, key); };
    open[index].alignment = isOpen(kAlignAttr);

    std::optional<unsigned> along = findUnitStride(array);
    open[index].isFused =
        llvm::any_of(source.getArgument(index).getUsers(), isFused);
    // A row with a step has the classes of a dense one, and so its bits.
    std::optional<unsigned> length = findLength(array);
    // Such as a label for each row.
    if (length && open[index].isFused &&
        countsRows(array.dims[*length].name, parameters, array.dims.size() + 1))
      along = length = std::nullopt;
    auto isRowLength = [&](unsigned dim) {
      return dim == length ? isVectorRow || !isVector(array)
                           : llvm::is_contained(reused, std::pair(index, dim));
    };
    if (open[index].isFused && isOpen(kExtentBoundsAttr) &&
        isOpen(kExtentMinimaAttr))
      for (auto [dim, declared] : llvm::enumerate(array.dims))
        if (declared.extent == PlanArgument::kDynamic)
          open[index].classSteps[dim] =
              multiplies || isRowLength(dim) ? 1 : kRowClassStep;
    if (!along)
      continue;
    const PlanArgument::Dimension &row = array.dims[*along];
    bool isPerRow = isVector(array) &&
                    (countsRows(row.name, parameters) || open[index].isFused);
    if (isOpen(kExtentMultiplesAttr) && row.extent == PlanArgument::kDynamic &&
        !isPerRow)
      open[index].extent = along;
    for (size_t dim = 0; dim < std::min(array.dims.size(), kMaxOpenStrides);
         ++dim)
      if (isOpen(kStrideMultiplesAttr) &&
          array.dims[dim].stride == PlanArgument::kDynamic)
        open[index].strides |= 1U << dim;
  }
  // A product's tiles are chosen by all of its extents.
  if (!multiplies)
    findLengths();
}

void Specializer::findLengths() {
  llvm::StringSet<> names;
  for (auto [array, unknown] : llvm::zip_equal(parameters, open))
    for (auto [dim, step] : llvm::zip(array.dims, unknown.classSteps))
      if (step == 1 && !dim.name.empty())
        names.insert(dim.name);
  for (unsigned index = 0; index < parameters.size(); ++index)
    for (auto [dim, declared, step] :
         llvm::zip(llvm::seq<unsigned>(kMaxRank), parameters[index].dims,
                   open[index].classSteps))
      if (step == 1 || (step != 0 && names.contains(declared.name)))
        lengths.emplace_back(index, dim);
}

void Specializer::mergeShortLengths(const Call &call,
                                    Specialization &specialization) const {
  for (auto [index, dim] : lengths) {
    ArrayRef<int64_t> shape = call.arguments[index].shape;
    if (ShapedType::getNumElements(shape) > kFewRows * shape[dim])
      return;
  }
  for (auto [index, dim] : lengths) {
    SizeClass &sizeClass = specialization[index].sizeClasses[dim];
    if (sizeClass.most == 0 || sizeClass.most > kLongestOfFew)
      continue;
    uint32_t power = std::max(llvm::bit_ceil(sizeClass.most), kShortestOfFew);
    bool isFirst = power == kShortestOfFew || sizeClass.least == 0;
    sizeClass = {isFirst ? 0 : power / 2 + 1, power};
  }
}

/// Avoids the division in the usual case.
static bool isMultiple(int64_t value, int64_t factor) {
  if (llvm::isPowerOf2_64(factor))
    return (value & (factor - 1)) == 0;
  return factor == 0 || value % factor == 0;
}

Error Specializer::observeArray(unsigned index, const BoundArgument &array,
                                Traits &traits) const {
  const PlanArgument &parameter = parameters[index];
  const Open &unknown = open[index];

  // An empty array has no element whose address could matter.
  uint64_t address = array.bytes ? array.bits : 0;
  int64_t needed = std::max(unknown.alignment ? 1 : parameter.alignment,
                            parameter.type.bytes);
  if (!isMultiple(static_cast<int64_t>(address), needed))
    return refuse(parameter,
                  "expected an address aligned to {0} bytes, found {1:x}",
                  needed, address);
  if (unknown.alignment)
    traits.alignment = llvm::MinAlign(address, kMaxAccessBytes);

  int64_t vector = getVectorLength(parameter);
  for (size_t dim = 0; dim < array.shape.size(); ++dim) {
    const PlanArgument::Dimension &declared = parameter.dims[dim];
    int64_t extent = array.shape[dim], stride = array.strides[dim];
    if (!isMultiple(extent, declared.extentMultiple))
      return refuse(parameter,
                    "expected the extent of dimension {0} to be a multiple of "
                    "{1}, found {2}",
                    dim, declared.extentMultiple, extent);
    if (array.bytes && extent > 1 &&
        !isMultiple(stride, declared.strideMultiple))
      return refuse(parameter,
                    "expected the stride of dimension {0} to be a multiple of "
                    "{1}, found {2}",
                    dim, declared.strideMultiple, stride);
    if (uint8_t step = dim < kMaxRank ? unknown.classSteps[dim] : 0) {
      traits.sizeClasses[dim] = step == kRowClassStep ? classifyCount(extent)
                                                      : classifyLength(extent);
      // A product's masks would be no fewer.
      if (multiplies)
        traits.sizeClasses[dim].least = 0;
    }
    // TMA takes no negative stride.
    if (dim < kMaxOpenStrides && isMultiple(stride, vector) &&
        (stride >= 0 || !multiplies))
      traits.wholeStrides |= unknown.strides & (1U << dim);
  }
  if (unknown.extent) {
    int64_t multiple = llvm::MinAlign(array.shape[*unknown.extent], vector);
    bool takesNarrow = !multiplies && array.bytes >= kLargeArrayBytes;
    if (multiple * parameter.type.bytes >=
        (takesNarrow ? kLeastVectorBytes : kMaxAccessBytes))
      traits.extentMultiple = multiple;
  }
  return Error::success();
}

Error Specializer::observeOverlap(const Call &call,
                                  Specialization &specialization) const {
  for (unsigned second = 0; second < parameters.size(); ++second) {
    for (unsigned first = 0; first < second; ++first) {
      if ((parameters[first].readOnly && parameters[second].readOnly) ||
          !mayOverlap(call.arguments[first], call.arguments[second]))
        continue;
      for (const StreamedPair &pair : streamed)
        if (std::minmax(pair.source, pair.dest) == std::minmax(first, second))
          if (Error error = pair.check(call, parameters))
            return error;
      for (unsigned index : {first, second}) {
        if (parameters[index].mayAlias)
          continue;
        if (isLowered)
          return refuse(parameters[second],
                        "it overlaps '{0}' and one of them is written, so "
                        "thread IR must declare tile.may_alias on both",
                        parameters[first].name);
        specialization[index].overlaps = true;
      }
    }
  }
  return Error::success();
}

Error Specializer::observe(const Call &call,
                           Specialization &specialization) const {
  specialization.assign(parameters.size(), Traits());
  for (unsigned index = 0; index < parameters.size(); ++index)
    if (parameters[index].isBuffer)
      if (Error error =
              observeArray(index, call.arguments[index], specialization[index]))
        return error;
  mergeShortLengths(call, specialization);
  return observeOverlap(call, specialization);
}

/// A fusion takes an extent from one of the arrays that have its name, such as
/// a weight, so each must declare what the narrowest elements need.
int64_t Specializer::getMultiple(ArrayRef<Traits> specialization,
                                 unsigned index, unsigned dim) const {
  StringRef name = parameters[index].dims[dim].name;
  int64_t multiple = 1;
  for (auto [other, traits] : llvm::enumerate(specialization)) {
    if (traits.extentMultiple == 1)
      continue;
    unsigned along = *open[other].extent;
    if ((other == index && along == dim) ||
        (open[index].isFused && !name.empty() &&
         parameters[other].dims[along].name == name))
      multiple = std::max<int64_t>(multiple, traits.extentMultiple);
  }
  return multiple;
}

void Specializer::apply(ArrayRef<Traits> specialization,
                        func::FuncOp copy) const {
  Builder builder(copy.getContext());
  for (unsigned index = 0; index < parameters.size(); ++index) {
    const Traits &traits = specialization[index];
    const PlanArgument &array = parameters[index];
    if (traits.alignment != kMaxAccessBytes)
      copy.setArgAttr(index, kAlignAttr,
                      builder.getI64IntegerAttr(traits.alignment));
    if (traits.overlaps)
      copy.setArgAttr(index, kMayAliasAttr, builder.getUnitAttr());
    SmallVector<int64_t> divisors;
    for (unsigned dim : llvm::seq(array.dims.size()))
      divisors.push_back(getMultiple(specialization, index, dim));
    if (!copy.getArgAttr(index, kExtentMultiplesAttr) &&
        llvm::any_of(divisors, [](int64_t it) { return it > 1; }))
      copy.setArgAttr(index, kExtentMultiplesAttr,
                      builder.getDenseI64ArrayAttr(divisors));
    for (auto [key, limit] :
         {std::pair(kExtentBoundsAttr, &SizeClass::most),
          std::pair(kExtentMinimaAttr, &SizeClass::least)}) {
      SmallVector<int64_t> limits;
      for (const SizeClass &each :
           ArrayRef(traits.sizeClasses).take_front(array.dims.size()))
        limits.push_back(each.*limit);
      if (llvm::any_of(limits, [](int64_t it) { return it > 0; }))
        copy.setArgAttr(index, key, builder.getDenseI64ArrayAttr(limits));
    }
    if (traits.wholeStrides) {
      SmallVector<int64_t> multiples(array.dims.size(), 1);
      for (uint32_t mask = traits.wholeStrides; mask; mask &= mask - 1)
        multiples[llvm::countr_zero(mask)] = getVectorLength(array);
      copy.setArgAttr(index, kStrideMultiplesAttr,
                      builder.getDenseI64ArrayAttr(multiples));
    }
  }
}
