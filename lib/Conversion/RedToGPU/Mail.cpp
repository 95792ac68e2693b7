#include "Mail.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::red;

static constexpr unsigned kDataBits = 32;

static int64_t countBoxesOfField(Type type) {
  return type.isIndex() || type.getIntOrFloatBitWidth() > kDataBits ? 2 : 1;
}

int64_t red::countBoxes(TypeRange types) {
  return llvm::sum_of(llvm::map_range(types, countBoxesOfField));
}

int64_t red::countBoxes(const State &message) {
  return countBoxes(ValueRange(flatten(message)).getTypes());
}

/// Applies an atomic to mailbox number `word`, and gives what that held.
static Lanes exchange(const Mailboxes &mail, arith::AtomicRMWKind kind,
                      int64_t word, Lanes value) {
  Emitter &emitter = mail.emitter;
  Value at = (mail.first + word * mail.pitch).get(emitter);
  return {emitter,
          memref::AtomicRMWOp::create(emitter, kind, value, mail.boxes, at)};
}

void Mailboxes::send(const State &message) const {
  int64_t word = 0;
  for (Value field : flatten(message)) {
    Lanes bits = Lanes(emitter, field)
                     .bitcast()
                     .cast<arith::ExtUIOp>(emitter.getI64Type());
    Lanes flag = bits.like(1) << kDataBits;
    exchange(*this, arith::AtomicRMWKind::assign, word++, bits | flag);
    if (countBoxesOfField(field.getType()) == 2)
      exchange(*this, arith::AtomicRMWKind::assign, word++,
               (bits >> kDataBits) | flag);
  }
}

static State receive(const Mailboxes &mail, arith::AtomicRMWKind kind,
                     const State &model) {
  Emitter &emitter = mail.emitter;
  Lanes empty = Lanes::number(emitter, emitter.getI64Type(), 1, 0);
  SmallVector<Value> start(countBoxes(model), empty);
  auto poll = scf::WhileOp::create(
      emitter, ValueRange(start).getTypes(), start,
      [&](OpBuilder &, Location, ValueRange earlier) {
        SmallVector<Value> words;
        Condition isWhole = true;
        for (auto [number, before] : llvm::enumerate(earlier)) {
          Lanes word =
              Lanes(emitter, before) |
              exchange(mail, kind, static_cast<int64_t>(number), empty);
          isWhole = isWhole && Condition(emitter, word != empty);
          words.push_back(word);
        }
        scf::ConditionOp::create(emitter, (!isWhole).get(emitter), words);
      },
      [&](OpBuilder &, Location, ValueRange words) {
        scf::YieldOp::create(emitter, words);
      });
  auto next = poll.result_begin();
  return mapFields(model, [&](Lanes field) {
    Lanes bits(emitter, *next++);
    if (countBoxesOfField(field.getType()) == 2)
      bits = (bits << kDataBits >> kDataBits) |
             (Lanes(emitter, *next++) << kDataBits);
    return bits.cast<arith::TruncIOp>(emitter.getIntegerType(field.getBits()))
        .bitcast(field.getType());
  });
}

State Mailboxes::take(const State &model) const {
  return receive(*this, arith::AtomicRMWKind::assign, model);
}

State Mailboxes::read(const State &model) const {
  return receive(*this, arith::AtomicRMWKind::ori, model);
}
