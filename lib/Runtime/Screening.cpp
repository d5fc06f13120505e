//===- Screening.cpp - Text that MLIR's parser must not see ---------------===//

#include "tile/Runtime/Screening.h"

#include "tile/Dialect/Limits.h"
#include "tile/Runtime/Errors.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace mlir::tile;

static bool isWordCharacter(char c) {
  return isAlnum(c) || StringRef("_$.").contains(c);
}

/// The comment, string, word or punctuation that `text` starts with.
static StringRef peekToken(StringRef text) {
  if (text.starts_with("//"))
    return text.take_front(text.find_first_of("\r\n"));
  if (text.starts_with("->") || text.starts_with("<="))
    return text.take_front(2);
  size_t end = 1;
  if (text.front() == '"') {
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    return text.take_front(end + 1);
  }
  if (isWordCharacter(text.front()) || StringRef("#!").contains(text.front()))
    end = text.find_if_not(isWordCharacter, 1);
  return text.take_front(end);
}

static bool isAffineOperator(StringRef token) {
  return is_contained<StringRef>({"+", "-", "*", "mod", "floordiv", "ceildiv"},
                                 token);
}

/// Empty at the end of the text. Comments are skipped.
static StringRef takeToken(StringRef &text) {
  while (!(text = text.ltrim()).empty()) {
    StringRef token = peekToken(text);
    text = text.drop_front(token.size());
    if (!token.starts_with("//"))
      return token;
  }
  return {};
}

/// MLIR recurses on the stack of whichever thread calls us: at each bracket,
/// into each alias, and at each operator of an affine expression.
static const char *findExcessNesting(StringRef text) {
  // Counted apart, since '<' and '>' are also comparisons and need not pair up.
  int brackets = 0, angles = 0, operators = 0;
  StringMap<int> aliasDepths;
  StringRef defining;
  for (StringRef token; !(token = takeToken(text)).empty();) {
    char first = token.front();
    bool closes = StringRef(")]}>").contains(first);
    bool isAlias = first == '#' || first == '!';
    if (StringRef("([{").contains(first))
      ++brackets;
    else if (token == "<")
      ++angles;
    else if (token == ">")
      angles = std::max(angles - 1, 0);
    else if (closes)
      brackets = std::max(brackets - 1, 0);
    else if (isAlias && text.ltrim().starts_with("="))
      defining = token;

    if (token == "," || angles == 0)
      operators = 0;
    else
      operators += isAffineOperator(token);

    int depth = brackets + angles + operators;
    if (isAlias && token != defining)
      depth += aliasDepths.lookup(token);
    if (depth > kMaxNesting)
      return token.data();
    if (!defining.empty())
      aliasDepths[defining] = std::max(aliasDepths[defining], depth);
    if (closes && depth == 0)
      defining = {};
  }
  return nullptr;
}

/// MLIR 22 asks `index` for its width there. An alias could stand for `index`.
static const char *findArrayOfIndex(StringRef text) {
  std::array<StringRef, 2> before;
  for (StringRef token; !(token = takeToken(text)).empty();) {
    if (before[0] == "array" && before[1] == "<" &&
        (token == "index" || token.starts_with("!")))
      return token.data();
    before = {before[1], token};
  }
  return nullptr;
}

/// Where `text` stops being a list like `[0, 1]`, if it does.
static const char *findFaultInList(StringRef text) {
  const char *last = text.data();
  auto take = [&] {
    StringRef token = takeToken(text);
    last = token.empty() ? last : token.data();
    return token;
  };
  if (take() != "[")
    return last;
  StringRef token = take();
  if (token == "]")
    return nullptr;
  for (unsigned number = 0; !token.getAsInteger(10, number); token = take()) {
    StringRef separator = take();
    if (separator != ",")
      return separator == "]" ? nullptr : last;
  }
  return last;
}

/// linalg's reduce, broadcast and transpose go on with a list that they failed
/// to parse.
static const char *findBadDimensionList(StringRef text) {
  std::array<StringRef, 2> before;
  for (StringRef token; !(token = takeToken(text)).empty();) {
    // After these, the word is a key or part of a value's name.
    bool isKeyword =
        !is_contained<StringRef>({"{", "<", ",", "%", "-"}, before[0]);
    if (token == "=" && isKeyword &&
        (before[1] == "dimensions" || before[1] == "permutation"))
      if (const char *fault = findFaultInList(text))
        return fault;
    before = {before[1], token};
  }
  return nullptr;
}

/// scf.if, scf.while and linalg's ops look up their operands before their
/// regions, and are left with freed ones if a region then defines them.
static const char *findUndeclaredOperand(StringRef text) {
  SmallVector<DenseSet<StringRef>> scopes(1);
  StringRef previous, list;
  for (StringRef token; !(token = takeToken(text)).empty(); previous = token) {
    if (token == "{")
      scopes.emplace_back();
    else if (token == "}" && scopes.size() > 1)
      scopes.pop_back();
    else if (token == "(" || token == ")")
      list = token == "(" ? previous : "";
    if (token != "%")
      continue;
    StringRef name = takeToken(text);
    bool isOperand = previous == "scf.if" || list == "ins" || list == "outs" ||
                     (list == "scf.while" && previous == "=");
    if (!isOperand)
      scopes.back().insert(name);
    else if (none_of(scopes, [&](auto &names) { return names.contains(name); }))
      return token.data();
  }
  return nullptr;
}

static const char *findBadByte(StringRef text) {
  size_t offset = text.find('\0');
  bool isValid = json::isUTF8(text.take_front(offset), &offset);
  return isValid && offset == StringRef::npos ? nullptr : text.data() + offset;
}

Expected<StringRef> mlir::tile::screenText(StringRef text, StringRef fileName) {
  constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";
  text.consume_front(kByteOrderMark);
  // Unlike a diagnostic, this does not quote the line, which may be binary.
  auto refuse = [&](const char *position, const Twine &message) {
    StringRef before = text.take_front(position - text.data());
    return make_error<CompileError>(
        formatv("{0}:{1}:{2}: error: {3}", fileName, before.count('\n') + 1,
                before.size() - before.rfind('\n'), message));
  };
  if (const char *byte = findBadByte(text))
    return refuse(byte, formatv("expected UTF-8 text, found the byte {0:x2}",
                                unsigned{static_cast<uint8_t>(*byte)}));
  if (const char *token = findExcessNesting(text))
    return refuse(token,
                  "the text nests more than " + Twine(kMaxNesting) + " deep");
  if (const char *type = findArrayOfIndex(text))
    return refuse(type, "expected an integer or a float type, such as i64");
  if (const char *fault = findBadDimensionList(text))
    return refuse(fault, "expected a list of dimensions, such as [0, 1]");
  if (const char *operand = findUndeclaredOperand(text))
    return refuse(operand, "use of undeclared SSA value name");
  return text;
}
