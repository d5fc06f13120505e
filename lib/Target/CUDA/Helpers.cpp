//===- Helpers.cpp - What stands in for CUDA's headers --------------------===//

#include "Helpers.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::cuda {

namespace {

struct Helper {
  std::string name;
  std::string definition;
  /// Of an overload: the type that must be mentioned too.
  std::string overloadFor = {};
};

} // namespace

/// A function that is one PTX instruction on operands of one type.
static Helper wrapInstruction(const Twine &name, const Twine &instruction,
                              StringRef type, bool isBinary) {
  const char *format = isBinary ? R"(__device__ inline {0} {1}({0} a, {0} b) {{
  asm("{2} %0, %0, %1;" : "+{3}"(a) : "{3}"(b));
  return a;
})"
                                : R"(__device__ inline {0} {1}({0} a) {{
  asm("{2} %0, %0;" : "+{3}"(a));
  return a;
})";
  return {name.str(), llvm::formatv(format, type, name.str(), instruction.str(),
                                    type == "float" ? "f" : "r")};
}

static void addTypes(std::vector<Helper> &helpers) {
  for (auto [name, type] : {std::pair{"i8", "signed char"},
                            {"u8", "unsigned char"},
                            {"i16", "short"},
                            {"u16", "unsigned short"},
                            {"i64", "long long"},
                            {"u64", "unsigned long long"}})
    helpers.push_back({name, llvm::formatv("using {0} = {1};", name, type)});
  for (auto [name, bits] : {std::pair{"f16", "u16"},
                            {"bf16", "u16"},
                            {"e4m3", "u8"},
                            {"e5m2", "u8"}})
    helpers.push_back(
        {name, llvm::formatv("struct {0} {{ {1} bits; };", name, bits)});

  helpers.push_back(
      {"TensorMap", "struct alignas(64) TensorMap { u64 bits[16]; };"});
  helpers.push_back({"as", R"(// The aligned vector that starts at an element.
template <class V, class T> __device__ inline V &as(T &first) { return (V &)first; })"});
  helpers.push_back(
      {"subtract",
       R"(// ptxas may drop a plain negation that feeds a minimum or a maximum.
__host__ __device__ inline int subtract(unsigned a, unsigned b) {
#ifdef __CUDA_ARCH__
  asm("prmt.b32 %0, %1, 0, 0x3210;" : "=r"(a) : "r"(a - b));
  return a;
#else
  return a - b;
#endif
})"});
  helpers.push_back(
      {"store_vector",
       R"(// nvcc may split an assignment to global memory into words.
__device__ inline void store_vector(uint2 &to, uint2 v) {
  asm("st.global.v2.b32 [%0], {%1, %2};" : : "l"(__cvta_generic_to_global(&to)), "r"(v.x), "r"(v.y) : "memory");
}
__device__ inline void store_vector(uint4 &to, uint4 v) {
  asm("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
      : : "l"(__cvta_generic_to_global(&to)), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
})"});
}

static void addConversions(std::vector<Helper> &helpers) {
  helpers.push_back({"to_float", R"(__device__ inline float to_float(f16 a) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(a.bits));
  return result;
})",
                     "f16"});
  helpers.push_back({"to_float",
                     R"(__device__ inline float to_float(bf16 a) {
  float result;
  asm("mov.b32 %0, {0, %1};" : "=f"(result) : "h"(a.bits));
  return result;
})",
                     "bf16"});
  for (std::string type : {"f16", "bf16"})
    helpers.push_back(
        {"to_" + type, llvm::formatv(R"(__device__ inline {0} to_{0}(float a) {{
  {0} result;
  asm("cvt.rn.{0}.f32 %0, %1;" : "=h"(result.bits) : "f"(a));
  return result;
})",
                                     type)});
  for (std::string type : {"e4m3", "e5m2"}) {
    helpers.push_back(
        {"to_float",
         llvm::formatv(R"(__device__ inline float to_float({0} a) {{
  unsigned pair;
  asm("cvt.rn.f16x2.{0}x2 %0, %1;" : "=r"(pair) : "h"((u16)a.bits));
  return to_float(f16{{(u16)pair});
})",
                       type),
         type});
    helpers.push_back(
        {"to_" + type, llvm::formatv(R"(__device__ inline {0} to_{0}(float a) {{
  u16 pair;
  asm("cvt.rn.satfinite.{0}x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(a));
  return {{(u8)pair};
})",
                                     type)});
  }
  helpers.push_back(
      {"saturate_to",
       R"(template <class T, class F> __host__ __device__ inline T saturate_to(F a, T low, T high) {
  return a != a ? T(0) : a <= (F)low ? low : a >= (F)high ? high : (T)a;
})"});
}

static void addFloatArithmetic(std::vector<Helper> &helpers) {
  helpers.push_back({"infinity", "__device__ inline float infinity() { return "
                                 "__uint_as_float(0x7f800000u); }"});
  for (std::string extreme : {"max", "min"}) {
    std::string name = extreme + "_or_nan";
    helpers.push_back(
        wrapInstruction(name, extreme + ".NaN.f32", "float", true));
    helpers.push_back(
        {name + "_f64",
         llvm::formatv(
             R"(__device__ inline double {0}_f64(double a, double b) {{
  return a != a ? a : b != b ? b : f{1}(a, b);
})",
             name, extreme)});
    for (StringRef pair : {"f16x2", "bf16x2"}) {
      helpers.push_back(wrapInstruction(
          extreme + "_" + pair, extreme + "." + pair, "unsigned", true));
      helpers.push_back(wrapInstruction(
          name + "_" + pair, extreme + ".NaN." + pair, "unsigned", true));
    }
  }

  helpers.push_back(
      wrapInstruction("approx_div", "div.approx.f32", "float", true));
  helpers.push_back(
      wrapInstruction("approx_div_ftz", "div.approx.ftz.f32", "float", true));
  for (auto [name, instruction] : {std::pair{"approx_sqrt", "sqrt.approx.f32"},
                                   {"approx_rsqrt", "rsqrt.approx.f32"},
                                   {"approx_exp2", "ex2.approx.ftz.f32"},
                                   {"approx_log2", "lg2.approx.f32"}})
    helpers.push_back(wrapInstruction(name, instruction, "float", false));
  helpers.push_back({"approx_exp",
                     "__device__ inline float approx_exp(float a) { return "
                     "approx_exp2(__fmul_rn(a, 1.442695f)); }"});
  helpers.push_back({"approx_log",
                     "__device__ inline float approx_log(float a) { return "
                     "__fmul_rn(approx_log2(a), 0.6931472f); }"});
}

static void addIntegerArithmetic(std::vector<Helper> &helpers) {
  helpers.push_back({"quotient", R"(// Dividing by 0 gives 0, and by -1 wraps.
template <class T> __host__ __device__ inline T quotient(T a, T b) {
  return b == 0 ? 0 : b == T(-1) && b < 1 ? T(0 - (u64)a) : a / b;
})"});
  helpers.push_back(
      {"modulus",
       R"(template <class T> __host__ __device__ inline T modulus(T a, T b) {
  return b == 0 || (b == T(-1) && b < 1) ? 0 : a % b;
})"});
  helpers.push_back(
      {"ceil_quotient",
       R"(template <class T> __host__ __device__ inline T ceil_quotient(T a, T b) {
  return quotient(a, b) + (modulus(a, b) != 0 && (a > 0) == (b > 0));
})"});
  helpers.push_back(
      {"floor_quotient",
       R"(template <class T> __host__ __device__ inline T floor_quotient(T a, T b) {
  return quotient(a, b) - (modulus(a, b) != 0 && (a > 0) != (b > 0));
})"});
}

static void addClusterSupport(std::vector<Helper> &helpers) {
  helpers.push_back({"cluster_rank", R"(__device__ inline int cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctaid.x;" : "=r"(rank));
  return rank;
})"});
}

static void addAssertions(std::vector<Helper> &helpers) {
  helpers.push_back({"printf", R"(#ifndef __CUDACC_RTC__
extern "C" __host__ __device__ int printf(const char *, ...);
#endif
)"});
  helpers.push_back({"fail_assertion", R"(#ifndef __CUDACC_RTC__
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, size_t);
#endif
// As assert fails, whatever NDEBUG is. It does not return, so no register is saved for the call.
__device__ inline void fail_assertion(const char *message, const char *file, unsigned line, const char *kernel) {
  __assertfail(message, file, line, kernel, sizeof(char));
  asm volatile("exit;");
  __builtin_unreachable();
})"});
}

static void addLauncherSupport(std::vector<Helper> &helpers) {
  helpers.push_back({"encode_map", R"(#ifndef __CUDACC_RTC__
#include <cuda.h>
// Its lists start with the innermost dimension, and strides count bytes.
template <int rank, class T>
inline cudaError_t encode_map(TensorMap &map, const T *first, const cuuint64_t (&extents)[rank],
                              const cuuint64_t (&strides)[rank], const cuuint32_t (&box)[rank], int swizzle) {
  void *encode = nullptr;
  if (cudaError_t error = cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault))
    return error;
  const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  CUtensorMap made;
  CUresult result = ((decltype(&cuTensorMapEncodeTiled))encode)(
      &made, CUtensorMapDataType(sizeof(T) == 8 ? 4 : sizeof(T) / 2), rank, first ? (void *)first : (void *)256, extents,
      strides + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle == 128 ? 3 : swizzle / 32),
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  memcpy(&map, &made, sizeof map);
  return result ? cudaErrorInvalidValue : cudaSuccess;
}
#endif)"});
  helpers.push_back(
      {"same_bits",
       R"(template <class To, class From> __host__ __device__ inline To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
})"});
  helpers.push_back(
      {"overlap",
       R"(template <class A, class B> __host__ __device__ inline bool overlap(A *a, u64 m, B *b, u64 n) {
  return m && n && (u64)a < (u64)b + n * sizeof(B) && (u64)b < (u64)a + m * sizeof(A);
})"});
}

/// Each helper comes after those that it mentions.
static ArrayRef<Helper> getHelpers() {
  static const std::vector<Helper> kHelpers = [] {
    std::vector<Helper> helpers;
    addTypes(helpers);
    addConversions(helpers);
    addFloatArithmetic(helpers);
    addIntegerArithmetic(helpers);
    addClusterSupport(helpers);
    addAssertions(helpers);
    addLauncherSupport(helpers);
    return helpers;
  }();
  return kHelpers;
}

bool isHelper(StringRef name) {
  return llvm::any_of(
      getHelpers(), [&](const Helper &helper) { return helper.name == name; });
}

/// What follows the string literal that `code` starts within.
static StringRef skipString(StringRef code) {
  while (!code.empty() && !code.consume_front("\""))
    code = code.substr(code.front() == '\\' ? 2 : 1);
  return code;
}

void collectWords(StringRef code, llvm::StringSet<> &words) {
  auto isWordCharacter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  while (!code.empty()) {
    StringRef word = code.take_while(isWordCharacter);
    words.insert(word);
    if (code.starts_with("//"))
      code = code.split('\n').second;
    else if (code.consume_front("\""))
      code = skipString(code);
    else
      code = code.drop_front(std::max<size_t>(word.size(), 1));
  }
}

std::string printHelpers(StringRef code) {
  llvm::StringSet<> words;
  collectWords(code, words);
  // A conversion's result is often passed on without naming its type.
  for (StringRef type : {"f16", "bf16", "e4m3", "e5m2"})
    if (words.contains(("to_" + type).str()))
      words.insert(type);

  std::string text;
  for (const Helper &helper : llvm::reverse(getHelpers())) {
    if (!words.contains(helper.name) ||
        (!helper.overloadFor.empty() && !words.contains(helper.overloadFor)))
      continue;
    collectWords(helper.definition, words);
    text.insert(0, helper.definition + "\n");
  }
  return text;
}

} // namespace mlir::tile::cuda
