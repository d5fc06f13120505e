//===- Mutator.cpp - Small edits to a program's text ----------------------===//

#include "Mutator.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace fuzz;

static constexpr const char *kSmallNumbers[] = {
    "0",  "1",  "2",  "3",  "4",  "5",  "7",   "8",   "9",    "16",
    "17", "31", "32", "33", "64", "96", "128", "257", "1024", "1025"};
static constexpr const char *kExtremeNumbers[] = {"-1",
                                                  "?",
                                                  "65536",
                                                  "2147483647",
                                                  "2147483648",
                                                  "4294967296",
                                                  "1099511627776",
                                                  "4611686018427387904",
                                                  "9223372036854775807",
                                                  "-9223372036854775807",
                                                  "-9223372036854775808"};
static constexpr const char *kTypes[] = {
    "i1",  "i7",   "i8",  "i16",  "i32",    "i64",      "i128",
    "ui8", "ui32", "si8", "f16",  "bf16",   "f32",      "f64",
    "f80", "none", "i0",  "ui64", "f8E5M2", "f8E4M3FN", "index"};

static bool isWordCharacter(char c) {
  return isAlnum(c) || c == '_' || c == '.';
}
static bool isNumber(StringRef token) { return isDigit(token.front()); }
static bool isValue(StringRef token) { return token.front() == '%'; }
static bool isBlank(StringRef token) { return token.front() == ' '; }

/// Joined, they give the text back. `4x96xf32` is five.
static std::vector<std::string> tokenize(StringRef text) {
  std::vector<std::string> tokens;
  while (!text.empty()) {
    char first = text.front();
    bool partsExtents = first == 'x' && !tokens.empty() &&
                        (isNumber(tokens.back()) || tokens.back() == "?");
    size_t end = 1;
    if (isDigit(first))
      end = text.find_if_not(isDigit);
    else if (first == ' ')
      end = text.find_first_not_of(' ');
    else if (!partsExtents &&
             (isAlpha(first) || StringRef("%@#!").contains(first)))
      end = text.find_if_not(isWordCharacter, 1);
    tokens.push_back(text.take_front(end).str());
    text = text.substr(end);
  }
  return tokens;
}

/// The last token before `position` that is not blank.
static StringRef getContext(ArrayRef<std::string> tokens, size_t position) {
  for (StringRef token : reverse(tokens.take_front(position)))
    if (!isBlank(token))
      return token;
  return "\n";
}

static size_t findLineStart(ArrayRef<std::string> tokens, size_t position) {
  while (position > 0 && tokens[position - 1] != "\n")
    --position;
  return position;
}

/// The line at `position`, with the regions that it opens.
static ArrayRef<std::string> getStatement(ArrayRef<std::string> tokens,
                                          size_t position) {
  size_t start = findLineStart(tokens, position), end = start;
  for (int depth = 0; end < tokens.size();) {
    StringRef token = tokens[end++];
    depth += (token == "{") - (token == "}");
    if (token == "\n" && depth <= 0)
      break;
  }
  return tokens.slice(start, end - start);
}

void Mutator::learn(StringRef text) {
  Tokens tokens = tokenize(text);
  for (auto [position, token] : enumerate(tokens))
    if (!isBlank(token) && !isValue(token) && !isNumber(token))
      followers[getContext(tokens, position)].insert(token);
}

std::string Mutator::pickNumber(StringRef old) {
  if (uint32_t number = 0; below(4) == 0 && !old.getAsInteger(10, number))
    return pick(std::array{utostr(number + 1), utostr(number / 2),
                           utostr(number * 2), utostr(number * 8)});
  return below(4) == 0 ? pick(kExtremeNumbers) : pick(kSmallNumbers);
}

/// One that is named before `position`, and so may be in scope.
std::string Mutator::pickValue(const Tokens &tokens, size_t position) {
  auto values = to_vector(
      make_filter_range(ArrayRef(tokens).take_front(position), isValue));
  return values.empty() ? "%none" : pick(values);
}

std::string Mutator::pickSubstitute(const Tokens &tokens, size_t position) {
  StringRef old = tokens[position];
  if (isNumber(old) || old == "?")
    return pickNumber(old);
  if (isValue(old))
    return pickValue(tokens, position);
  if (is_contained(kTypes, old))
    return pick(kTypes);
  auto known = followers.find(getContext(tokens, position));
  if (known == followers.end())
    return pick(tokens);
  // An op's syntax is most like that of the others in its dialect.
  StringRef dialect = old.take_front(old.find('.') + 1);
  auto alike = to_vector(make_filter_range(known->second, [&](StringRef token) {
    return token.starts_with(dialect);
  }));
  return alike.empty() ? pick(known->second) : pick(alike);
}

/// Drops, moves or copies one.
void Mutator::editStatement(Tokens &tokens) {
  ArrayRef<std::string> found = getStatement(tokens, below(tokens.size()));
  Tokens statement = found.vec();
  auto start = tokens.begin() + (found.data() - tokens.data());
  size_t choice = below(3);
  if (choice < 2)
    tokens.erase(start, start + std::ssize(statement));
  if (choice > 0)
    tokens.insert(std::next(tokens.begin(),
                            findLineStart(tokens, below(tokens.size() + 1))),
                  statement.begin(), statement.end());
}

void Mutator::edit(Tokens &tokens) {
  auto findToken = [&](function_ref<bool(StringRef)> isWanted) {
    size_t position = below(tokens.size());
    for (size_t tries = 0; tries < 100 && !isWanted(tokens[position]); ++tries)
      position = below(tokens.size());
    return position;
  };
  auto replaceOne = [&](size_t position) {
    tokens[position] = pickSubstitute(tokens, position);
  };
  // A shape or a type must change everywhere for the program to verify.
  auto replaceAll = [&](size_t position) {
    std::ranges::replace(tokens, std::string(tokens[position]),
                         pickSubstitute(tokens, position));
  };
  auto isWord = [](StringRef token) { return isAlpha(token.front()); };
  auto isType = [](StringRef token) { return is_contained(kTypes, token); };
  auto anywhere = tokens.begin() + static_cast<ptrdiff_t>(below(tokens.size()));

  switch (below(12)) {
  case 0:
  case 1:
    return replaceOne(findToken(isNumber));
  case 2:
  case 3:
    return replaceAll(findToken(isNumber));
  case 4:
    return replaceOne(findToken(isValue));
  case 5:
    return replaceOne(findToken(isWord));
  case 6:
    return replaceAll(findToken(below(2) ? +isType : +isWord));
  case 7:
    tokens.erase(anywhere,
                 std::ranges::next(anywhere, 1 + below(6), tokens.end()));
    return;
  case 8:
    tokens.insert(anywhere, pickSubstitute(tokens, anywhere - tokens.begin()) +
                                pick(std::array{" ", ", ", "x"}));
    return;
  default:
    return editStatement(tokens);
  }
}

std::string Mutator::mutate(StringRef text, unsigned seed) {
  random.seed(seed);
  learn(text);
  Tokens tokens = tokenize(text);
  do {
    if (tokens.empty())
      break;
    edit(tokens);
  } while (below(4) == 0);
  return join(tokens, "");
}

std::string Mutator::graft(StringRef text, StringRef donor, unsigned seed) {
  random.seed(seed);
  Tokens tokens = tokenize(text), given = tokenize(donor);
  if (given.empty())
    return text.str();
  size_t position = findLineStart(tokens, below(tokens.size() + 1));
  Tokens statement = getStatement(given, below(given.size())).vec();
  for (size_t index = 0; index < statement.size(); ++index) {
    bool isResult = index + 2 < statement.size() && statement[index + 2] == "=";
    if (isValue(statement[index]) && !isResult)
      statement[index] = pickValue(tokens, position);
  }
  tokens.insert(std::next(tokens.begin(), position), statement.begin(),
                statement.end());
  return join(tokens, "");
}
