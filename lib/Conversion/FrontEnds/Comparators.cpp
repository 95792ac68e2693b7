// A *key* is whatever a comparator computes from each of its two elements in
// the same way, and then compares. JAX's key of a float is an integer that it
// makes of the float's bits.
//
// The rest of the comparator must be logic on those comparisons. A key is the
// most significant one if it settles the result, whatever the other keys are.
// The next is found in the same way, with the first taken as equal.

#include "Comparators.h"

#include "ForeignOp.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// Whether a second value of a comparator is computed as a first one is, from
/// the arguments of the element that `side` names. The first uses those of
/// element 0.
class Likeness {
public:
  Likeness(Block *comparator, unsigned side)
      : comparator(comparator), side(side) {}

  bool holds(Value first, Value second) {
    if (auto known = answers.find({first, second}); known != answers.end())
      return known->second;
    bool answer = compare(first, second);
    return answers[{first, second}] = answer;
  }

private:
  bool compare(Value first, Value second) {
    if (auto argument = dyn_cast<BlockArgument>(first);
        argument && argument.getOwner() == comparator)
      return argument.getArgNumber() % 2 == 0 &&
             second == comparator->getArgument(argument.getArgNumber() + side);
    if (first == second && first.getParentBlock() != comparator)
      return true;
    Operation *a = first.getDefiningOp();
    Operation *b = second.getDefiningOp();
    return a && b && a->getNumResults() == 1 && a->getNumRegions() == 0 &&
           isMemoryEffectFree(a) &&
           OperationEquivalence::isEquivalentTo(
               a, b, OperationEquivalence::ignoreValueEquivalence, nullptr,
               OperationEquivalence::IgnoreLocations) &&
           llvm::equal(a->getOperands(), b->getOperands(),
                       [&](Value x, Value y) { return holds(x, y); });
  }

  Block *comparator;
  unsigned side;
  DenseMap<std::pair<Value, Value>, bool> answers;
};

class KeyFinder {
public:
  explicit KeyFinder(Block *comparator) : comparator(comparator) {}

  std::optional<SmallVector<SortKey>> find() {
    if (!findComparisons())
      return std::nullopt;
    SmallVector<SortKey> order;
    while (!run().has_value()) {
      auto numbers = llvm::seq(keys.size());
      auto next = llvm::find_if(numbers, [&](size_t key) {
        return !keys[key].relation && settlesResult(keys[key]);
      });
      if (next == numbers.end())
        return std::nullopt;
      order.push_back(keys[*next]);
      keys[*next].relation = 0;
    }
    return order.empty() ? std::nullopt : std::optional(order);
  }

private:
  struct Key : SortKey {
    bool isSigned = false;
    /// What is assumed of the first element's key: -1 if it is below the
    /// second's, 0 if they are equal, and 1 if it is above.
    std::optional<int> relation = std::nullopt;
  };
  struct Comparison {
    size_t key;
    /// -1 if the second element's key is the left operand, else 1.
    int sign;
  };
  /// Unset where a result depends on what is not assumed.
  using Truth = std::optional<bool>;

  /// Fails if a key is compared both with a sign and without.
  bool findComparisons() {
    Likeness mirrors(comparator, 1);
    Likeness repeats(comparator, 0);
    for (Operation &op : *comparator) {
      if (!isa<arith::CmpIOp, arith::CmpFOp>(op) ||
          !op.getOperand(0).getType().isIntOrFloat())
        continue;
      bool isSwapped = mirrors.holds(op.getOperand(1), op.getOperand(0));
      if (!isSwapped && !mirrors.holds(op.getOperand(0), op.getOperand(1)))
        continue;
      Value value = op.getOperand(isSwapped);
      Key *key = llvm::find_if(keys, [&](const Key &each) {
        return repeats.holds(each.value, value);
      });
      if (key == keys.end())
        key = &keys.emplace_back(Key{{value}});
      comparisons[&op] = {static_cast<size_t>(key - keys.begin()),
                          isSwapped ? -1 : 1};
      if (auto integers = dyn_cast<arith::CmpIOp>(op)) {
        StringRef name = stringifyEnum(integers.getPredicate());
        key->isUnsigned |= name.starts_with("u");
        key->isSigned |= name.starts_with("s");
      }
      if (key->isSigned && key->isUnsigned)
        return false;
    }
    return true;
  }

  /// Whether the order of `key` alone decides the comparator's result. If so,
  /// this also notes whether `key` sorts in descending order.
  bool settlesResult(Key &key) {
    key.relation = -1;
    Truth ifBelow = run();
    key.relation = 1;
    Truth ifAbove = run();
    key.relation.reset();
    key.isDescending = ifAbove.value_or(false);
    return ifBelow && ifAbove && ifBelow != ifAbove;
  }

  static bool compare(Operation *op, int relation) {
    if (auto floats = dyn_cast<arith::CmpFOp>(op))
      return applyCmpPredicate(floats.getPredicate(), APFloat(1.0 + relation),
                               APFloat(1.0));
    return applyCmpPredicate(cast<arith::CmpIOp>(op).getPredicate(),
                             APInt(8, 1 + relation), APInt(8, 1));
  }

  /// The result of the comparator, under what is assumed of the keys.
  Truth run() {
    DenseMap<Value, Truth> known;
    auto get = [&](Value value) -> Truth {
      APInt constant;
      if (matchPattern(value, m_ConstantInt(&constant)))
        return constant.getBoolValue();
      return known.lookup(value);
    };
    for (Operation &op : *comparator)
      if (op.getNumResults() == 1 && op.getResult(0).getType().isInteger(1))
        known[op.getResult(0)] =
            evaluate(&op, llvm::map_to_vector(op.getOperands(), get));
    return get(getYielded(comparator));
  }

  Truth evaluate(Operation *op, ArrayRef<Truth> operands) {
    if (auto found = comparisons.find(op); found != comparisons.end()) {
      std::optional<int> relation = keys[found->second.key].relation;
      return relation ? Truth(compare(op, *relation * found->second.sign))
                      : std::nullopt;
    }
    if (isa<arith::SelectOp>(op) && operands[0])
      return operands[*operands[0] ? 1 : 2];
    bool isKnown = !llvm::is_contained(operands, std::nullopt);
    if (isa<arith::XOrIOp>(op) && isKnown)
      return operands[0] != operands[1];
    if (!isa<arith::AndIOp, arith::OrIOp>(op))
      return std::nullopt;
    bool decisive = isa<arith::OrIOp>(op);
    if (llvm::is_contained(operands, decisive))
      return decisive;
    return isKnown ? Truth(!decisive) : std::nullopt;
  }

  Block *comparator;
  SmallVector<Key> keys;
  DenseMap<Operation *, Comparison> comparisons;
};
} // namespace

std::optional<SmallVector<SortKey>> red::findSortKeys(Block *comparator) {
  return KeyFinder(comparator).find();
}
