// A builder whose calls read like the loops and branches that they emit.

#ifndef RED_SUPPORT_EMITTER_H
#define RED_SUPPORT_EMITTER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/SymbolTable.h"
#include "red/Support/Lanes.h"

namespace mlir::red {

/// Control flow that constants decide leaves no op behind.
class Emitter : public ImplicitLocOpBuilder {
public:
  /// Marks the functions that an emitter defined.
  static constexpr StringLiteral kGeneratedAttrName = "red.generated";

  /// Inserts before `op`. New functions go into `symbols`.
  Emitter(Operation *op, SymbolTable &symbols);

  Index index(OpFoldResult value) { return Index(this, value); }
  /// Casts a signed scalar `integer` of any width.
  Index toIndex(Value integer);

  /// Runs `body` for `begin`, `begin + step` and so on below `end`.
  void loop(Index begin, Index end, Index step, function_ref<void(Index)> body);
  void loop(Index count, function_ref<void(Index)> body) {
    loop(0, count, 1, body);
  }
  /// The same, with a state that each trip hands to the next.
  State loop(Index begin, Index end, Index step, const State &start,
             function_ref<State(Index, const State &)> body);

  using IsDone = function_ref<Condition(const State &)>;
  /// The same, but it ends early once `isDone` holds of the state between two
  /// trips. Without `isDone`, it never does.
  State loopUntil(Index begin, Index end, Index step, const State &start,
                  IsDone isDone,
                  function_ref<State(Index, const State &)> body);

  /// A loop with a state of one number.
  Index loopIndex(Index begin, Index end, Index step, Index start,
                  function_ref<Index(Index, Index)> body);
  /// A binary search for the first number from `begin` on of which `holds` is
  /// true, or else `end`. It must be true of all later numbers too.
  Index findFirst(Index begin, Index end, function_ref<Condition(Index)> holds);

  void when(Condition condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);
  State choose(Condition condition, function_ref<State()> then,
               function_ref<State()> otherwise);
  /// Like `select`, but each side runs only if it is taken.
  Index chooseIndex(Condition condition, function_ref<Index()> then,
                    function_ref<Index()> otherwise);

  /// An empty private function. Its name may get a suffix, to be unique.
  func::FuncOp createFunction(StringRef name, TypeRange arguments,
                              TypeRange results);
  /// Runs `body` with the insertion point in `function`.
  void define(func::FuncOp function, function_ref<void(ValueRange)> body);
  /// Emits `body` as a function of its own, and a call to it. Outer values
  /// that it uses become arguments.
  func::CallOp outline(StringRef name, function_ref<void()> body);
  /// Emits `body` into `region`, which has no block yet, and cuts it off from
  /// the code around it. Returns the outer values that it used, constants
  /// apart, for which its block now has arguments.
  SmallVector<Value> isolate(Region &region, function_ref<void()> body);
  /// Puts a detached op into the module, under a unique name.
  void addSymbol(Operation *symbol) { symbols.insert(symbol); }
  bool hasSymbol(StringRef name) const { return symbols.lookup(name); }
  /// Calls a function that is defined outside the module.
  ValueRange callExternal(StringRef name, TypeRange results,
                          ValueRange arguments);

  /// Uninitialized stack memory that lasts as long as the current function.
  /// With a dynamic `size`, do not call it inside a loop.
  Value allocateOnStack(Type element, Index size);
  /// Neighbouring elements of a memref of rank 1. `isAligned` says that their
  /// address is a multiple of their size.
  Lanes load(Value buffer, Index at, int64_t lanes = 1, bool isAligned = false);
  void store(Lanes value, Value buffer, Index at);
  /// Loads or stores one number of a buffer of integers.
  Index loadIndex(Value buffer, Index at);
  void storeIndex(Index number, Value buffer, Index at);

private:
  SymbolTable &symbols;
  /// The entry block of the function being emitted.
  Block *entry;
};

} // namespace mlir::red

#endif // RED_SUPPORT_EMITTER_H
