//===- Source.cpp - Lines, names and comments of C source -----------------===//

#include "Source.h"

#include "Helpers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::tile::cuda {

static constexpr size_t kLineLength = 100;

/// C++'s keywords, what the printer mentions, and the macros with lower-case
/// letters that nvcc's own includes define.
static constexpr StringLiteral kReservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char char8_t char16_t char32_t class co_await co_return co_yield compl "
    "concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern "
    "false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof "
    "static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename typeof union unsigned "
    "using virtual void volatile wchar_t while xor xor_eq "
    "blockDim blockIdx gridDim threadIdx warpSize dim3 uint2 uint4 make_uint2 "
    "make_uint4 min max shared_memory "
    "errno linux unix stdin stdout stderr math_errhandling L_ctermid L_cuserid "
    "L_tmpnam P_tmpdir";

/// Each also has a twin that ends in `f`.
static constexpr StringLiteral kMathFunctions =
    "acos asin atan atan2 ceil copysign cos cosh erf exp exp2 expm1 fabs floor "
    "fma fmax fmin fmod log log10 log1p log2 pow rint round rsqrt sin sinh "
    "sqrt tan tanh trunc";

static bool isReserved(StringRef name) {
  static const llvm::StringSet<> kWords = [] {
    llvm::StringSet<> words(llvm::from_range, llvm::split(kReservedWords, ' '));
    for (StringRef function : llvm::split(kMathFunctions, ' ')) {
      words.insert(function);
      words.insert((function + "f").str());
    }
    return words;
  }();
  // The headers' other macros, such as EOF and M_PIf, depend on the machine.
  bool mayBeMacro =
      (name.size() > 2 && llvm::none_of(name, llvm::isLower)) ||
      name.starts_with("M_") ||
      (name.starts_with("cuda") && llvm::any_of(name, llvm::isUpper));
  return mayBeMacro || kWords.contains(name) || isHelper(name) ||
         name.starts_with(kAssemblyPrefix);
}

std::string toIdentifier(StringRef text) {
  std::string name;
  for (char c : text) {
    if (llvm::isAlnum(c))
      name += c;
    else if (!name.empty() && name.back() != '_')
      name += '_';
  }
  name = StringRef(name).rtrim('_').str();
  return name.empty() || llvm::isDigit(name.front()) ? "v" + name : name;
}

std::string toComment(StringRef text) {
  std::string comment = "// ";
  // A backslash would join the next line to this one, and so would a trigraph.
  for (char c : text) {
    bool isTrigraph = c == '/' && StringRef(comment).ends_with("??");
    comment += llvm::isPrint(c) && c != '\\' && !isTrigraph ? c : '?';
  }
  return comment;
}

std::string toStringLiteral(StringRef text) {
  std::string literal = "\"";
  llvm::raw_string_ostream os(literal);
  for (char c : text) {
    // Two question marks could start a trigraph.
    if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?'))
      os << '\\' << c;
    else if (llvm::isPrint(c))
      os << c;
    else // Unlike a hexadecimal escape, this cannot take in a digit after it.
      os << llvm::format("\\%03o", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

void Source::line(const Twine &content) {
  if (!content.isTriviallyEmpty())
    text.append(2 * (scopes.size() - 1), ' ').append(content.str());
  text += '\n';
}

void Source::outerLine(const Twine &content) {
  text.append(2 * (scopes.size() - 2), ' ').append(content.str()) += '\n';
}

void Source::signature(const Twine &head, ArrayRef<std::string> parameters,
                       StringRef end) {
  std::string whole =
      (head + "(" + llvm::join(parameters, ", ") + ")" + end).str();
  if (whole.size() <= kLineLength)
    outerLine(whole);
  else
    outerLine(head + "(\n    " + llvm::join(parameters, ",\n    ") + ")" + end);
}

void Source::defineOnce(const std::string &definition) {
  if (!StringRef(definitions).contains(definition))
    definitions += definition + "\n";
}

void Source::enterScope() { scopes.push_back({{}, nextTemporary}); }

void Source::leaveScope() {
  Scope scope = scopes.pop_back_val();
  for (const std::string &name : scope.names)
    visible.erase(name);
  nextTemporary = scope.firstTemporary;
}

std::string Source::takeName(StringRef wanted) {
  std::string stem = toIdentifier(wanted);
  if (isReserved(stem))
    stem += '_';
  std::string name = stem;
  for (unsigned number = 2; !visible.insert(name).second; ++number)
    name = stem + (stem.back() == '_' ? "v" : "_") + std::to_string(number);
  scopes.back().names.push_back(name);
  return name;
}

std::string Source::takeTemporary() {
  return takeName("t" + std::to_string(nextTemporary++));
}

} // namespace mlir::tile::cuda
