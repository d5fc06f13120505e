//===- Matrices.cpp - Small matrices that lie across a warp ---------------===//
//
// The operands of `tile.mma` are made of matrices of 8 rows. Each takes 32 bits
// of every lane, and four lanes share a row of it.
//
//===----------------------------------------------------------------------===//

#include "Matrices.h"

#include "SmallFloat.h"

using namespace mlir::tile;
using namespace mlir::tile::sim;

/// Those of the result of `tile.mma`.
constexpr unsigned kRows = 16;

static unsigned getRow(unsigned lane) { return lane / 4; }
static unsigned getColumn(unsigned lane, unsigned element, unsigned run = 2) {
  return run * (lane % 4) + element % run;
}

template <bool Transposes>
static void spreadMatrices(const Instruction &instruction,
                           Register *registers) {
  for (unsigned element = 0; element < 2 * instruction.count; ++element) {
    Register &result = registers[instruction.result + element];
    Register::Lanes &bits = result.overwrite();
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      unsigned row = getRow(lane), column = getColumn(lane, element);
      if (Transposes)
        std::swap(row, column);
      const Register &source = registers[instruction.operands[0] + column];
      unsigned holder = element / 2 * kMatrixSide + row;
      bits[lane] = source.get(holder);
      result.setOrigin(lane, source.getOrigin(holder));
    }
  }
}

Evaluator sim::getMatrixSpreader(bool transposes) {
  return transposes ? spreadMatrices<true> : spreadMatrices<false>;
}

namespace {

// An operand has `kRun` elements in 32 bits, and `kDepth` along the sum.

struct FloatSums {
  static double read(uint64_t bits) {
    return std::bit_cast<float>(uint32_t(bits));
  }
  static uint32_t write(double sum) {
    return std::bit_cast<uint32_t>(float(sum));
  }
};

template <typename Half>
struct Halves : FloatSums {
  static constexpr unsigned kRun = 2, kDepth = 16;
  static double widen(uint64_t bits) { return Half{uint32_t(bits)}.widen(); }
};

struct TensorFloats : FloatSums {
  static constexpr unsigned kRun = 1, kDepth = 8;
  static double widen(uint64_t bits) { return read(bits & 0xFFFFE000); }
};

struct Bytes {
  static constexpr unsigned kRun = 4, kDepth = 16;
  static double widen(uint64_t bits) { return int8_t(bits); }
  static double read(uint64_t bits) { return int32_t(bits); }
  static uint32_t write(double sum) { return uint32_t(int64_t(sum)); }
};

/// The rows of `a`, or the columns of `b`.
template <typename Format, unsigned Count>
struct Factor {
  explicit Factor(Register *registers) {
    constexpr unsigned kMatricesHigh = Count / kMatrixSide, kRun = Format::kRun;
    origins.fill(kDefined);
    for (unsigned element = 0; element < Count * Format::kDepth / kLanes;
         ++element) {
      unsigned top = element / kRun % kMatricesHigh * kMatrixSide;
      unsigned left = element / kRun / kMatricesHigh * 4 * kRun;
      Register &source = registers[element];
      const Register::Lanes &bits = source.read();
      for (unsigned lane = 0; lane < kLanes; ++lane)
        lines[top + getRow(lane)][left + getColumn(lane, element, kRun)] =
            Format::widen(bits[lane]);
      for (unsigned lane : LanesOf{source.getUndefined()})
        origins[top + getRow(lane)] = source.getOrigin(lane);
    }
  }

  std::array<std::array<double, Format::kDepth>, Count> lines;
  /// Of an undefined element in each line.
  std::array<Origin, Count> origins;
};

} // namespace

/// Sums in double precision, and rounds once.
template <typename Format>
static void multiply(const Instruction &instruction, Register *registers) {
  Factor<Format, kRows> a(registers + instruction.operands[0]);
  Factor<Format, kMatrixSide> b(registers + instruction.operands[1]);
  for (unsigned element = 0; element < kRows * kMatrixSide / kLanes;
       ++element) {
    const Register &c = registers[instruction.operands[2] + element];
    Register &result = registers[instruction.result + element];
    Register::Lanes &bits = result.overwrite();
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      unsigned row = element / 2 * kMatrixSide + getRow(lane);
      unsigned column = getColumn(lane, element);
      double sum = Format::read(c.get(lane));
      for (unsigned k = 0; k < Format::kDepth; ++k)
        sum += a.lines[row][k] * b.lines[column][k];
      bits[lane] = Format::write(sum);
      // Any origin is below kDefined.
      result.setOrigin(lane, std::min({a.origins[row], b.origins[column],
                                       c.getOrigin(lane)}));
    }
  }
}

Evaluator sim::getMatrixProduct(mlir::Type operand) {
  if (operand.isInteger())
    return multiply<Bytes>;
  if (operand.isF32())
    return multiply<TensorFloats>;
  return operand.isBF16() ? multiply<Halves<BF16>> : multiply<Halves<F16>>;
}
