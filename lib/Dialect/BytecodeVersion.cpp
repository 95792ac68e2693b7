// The version of the dialect in bytecode.
//
// Raise it when a release writes what an earlier one would misread, upgrade the
// older form in `upgradeFromVersion`, and freeze new files in test/Stored.
// Bytecode without a version has the layout of version 1.

#include "red/Dialect/RedOps.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace mlir::red;

static constexpr uint64_t kBytecodeVersion = 1;

namespace {
struct Bytecode final : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kBytecodeVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError("expected red bytecode up to version ")
        << kBytecodeVersion << ", found version " << version
        << "; a later release of red wrote it";
    return nullptr;
  }
};
} // namespace

void RedDialect::registerBytecodeVersion() { addInterfaces<Bytecode>(); }
