//===- Mutator.h - Small edits to a program's text --------------*- C++ -*-===//

#ifndef TILE_TEST_FUZZ_MUTATOR_H
#define TILE_TEST_FUZZ_MUTATOR_H

#include "llvm/ADT/StringMap.h"

#include <random>
#include <set>
#include <string>
#include <vector>

namespace fuzz {

/// Edits whole tokens and statements, since a flipped byte seldom gets past the
/// parser. Its vocabulary is that of the texts that it has been shown.
class Mutator {
public:
  void learn(llvm::StringRef text);

  std::string mutate(llvm::StringRef text, unsigned seed);
  /// Adds a statement of `donor`, on the values of `text`.
  std::string graft(llvm::StringRef text, llvm::StringRef donor, unsigned seed);

private:
  using Tokens = std::vector<std::string>;

  size_t below(size_t count) { return random() % count; }
  template <typename Range>
  std::string pick(const Range &range) {
    return *std::next(std::begin(range), below(std::size(range)));
  }

  void edit(Tokens &tokens);
  void editStatement(Tokens &tokens);
  std::string pickNumber(llvm::StringRef old);
  std::string pickValue(const Tokens &tokens, size_t position);
  std::string pickSubstitute(const Tokens &tokens, size_t position);

  std::mt19937 random;
  /// For each token, those that were seen next.
  llvm::StringMap<std::set<std::string>> followers;
};

} // namespace fuzz

#endif // TILE_TEST_FUZZ_MUTATOR_H
