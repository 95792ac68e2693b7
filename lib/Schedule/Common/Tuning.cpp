// A file is JSON: a format name, a version, a target, and a list of entries.
// Keys and schedules are internal, so a release may find an older entry stale.

#include "red/Schedule/Common/Tuning.h"

#include "TuningUpgrade.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <thread>

using namespace mlir;
using namespace mlir::red;

namespace json = llvm::json;

static constexpr StringLiteral kFormat = "red-tuning";
static constexpr int64_t kVersion = 2;
/// Far beyond any real file, and it bounds the parsers' recursion.
static constexpr int64_t kDeepestNesting = 32;

static std::string spell(Index index) {
  return index.getConstant() ? std::to_string(*index.getConstant()) : "?";
}

std::string red::describeLayout(const Layout &layout) {
  auto describeGroups = [](ArrayRef<Group> groups) {
    return llvm::join(
        llvm::map_range(
            groups,
            [](const Group &group) {
              return spell(group.extent) + " by [" +
                     llvm::join(llvm::map_range(group.strides, spell), ", ") +
                     "]";
            }),
        ", ");
  };
  return "kept(" + describeGroups(layout.kept) + ") reduced(" +
         describeGroups(layout.reduced) + ")";
}

static void describeOps(raw_ostream &stream, Block &body) {
  for (Operation &inner : body.without_terminator()) {
    if (auto combine = dyn_cast<CombineOp>(inner)) {
      CombinerAttr combiner = combine.getCombiner();
      stream << (combiner.ignoresNan() ? "nan" : "")
             << stringifyKind(combiner.getKind()) << "<" << combiner.getAcc()
             << "> ";
    } else if (auto own = dyn_cast<CombineWithOp>(inner)) {
      stream << (own.getCommutative() ? "merge( " : "merge in order( ");
      describeOps(stream, *own.getBody());
      stream << ") ";
    } else if (auto rank = dyn_cast<RankOp>(inner)) {
      stream << rank.getDirectionName() << "<" << rank.getTerm().getType()
             << "> ";
    } else if (!inner.hasTrait<OpTrait::ConstantLike>()) {
      stream << inner.getName().stripDialect() << " ";
    }
  }
}

std::string red::getTuningKey(StridedOp op, const Layout &layout) {
  std::string key;
  llvm::raw_string_ostream stream(key);
  describeOps(stream, *op.getBody());
  stream << "on ";
  llvm::interleaveComma(op.getBuffers(), stream, [&](Value buffer) {
    stream << getElementTypeOrSelf(buffer);
  });
  return key + ": " + describeLayout(layout);
}

/// Counts brackets in strings too, since those hold schedules.
static bool nestsTooDeeply(StringRef text) {
  int64_t depth = 0;
  return llvm::any_of(text, [&](char each) {
    depth += StringRef("[{(<").contains(each)                ? 1
             : StringRef("]})>").contains(each) && depth > 0 ? -1
                                                             : 0;
    return depth > kDeepestNesting;
  });
}

std::optional<Tuning> Tuning::read(StringRef path, StringRef target,
                                   Location loc) {
  Tuning tuning(target);
  tuning.path = path;
  if (path.empty())
    return tuning;
  auto refuse = [&](const Twine &cause) {
    emitError(loc, "the tuning file '") << path << "' " << cause;
    return std::nullopt;
  };
  auto refuseDamaged = [&](const Twine &cause) {
    return refuse("is damaged: " + cause + "; make it again with red-tune");
  };
  if (llvm::sys::fs::exists(path) && !llvm::sys::fs::is_regular_file(path))
    return refuse("cannot be read: it is no regular file");
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return refuse("cannot be read: " + file.getError().message());
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  if (nestsTooDeeply(text))
    return refuseDamaged("it nests too deeply");
  llvm::Expected<json::Value> parsed = json::parse(text);
  if (!parsed)
    return refuseDamaged("expected JSON, but " +
                         llvm::toString(parsed.takeError()));

  const json::Object *root = parsed->getAsObject();
  if (!root || root->getString("format") != kFormat ||
      root->getInteger("version").value_or(0) < 1)
    return refuseDamaged("expected the format \"" + kFormat +
                         "\" and a version");
  int64_t version = *root->getInteger("version");
  if (version > kVersion)
    return refuse("is from a later release of red: expected a version up to " +
                  Twine(kVersion) + ", found " + Twine(version));
  std::optional<StringRef> own = root->getString("target");
  const json::Array *entries = root->getArray("entries");
  if (!own || !entries)
    return refuseDamaged("expected a target and a list of entries");
  if (*own != target)
    return refuse("is for another target: expected " + target + ", found " +
                  *own + "; make one for this target with red-tune");
  for (const json::Value &value : *entries) {
    const json::Object *entry = value.getAsObject();
    if (!entry || !entry->getString("op") || !entry->getString("schedule"))
      return refuseDamaged("expected an op and a schedule in each entry");
    StringRef schedule = *entry->getString("schedule");
    tuning.entries[entry->getString("op")->str()].schedule =
        version == 1 ? upgradeFromVersion1(schedule) : schedule.str();
  }
  return tuning;
}

void Tuning::write(raw_ostream &stream) const {
  json::OStream out(stream, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("format", kFormat);
    out.attribute("version", kVersion);
    out.attribute("target", target);
    out.attributeArray("entries", [&] {
      for (const auto &entry : entries)
        out.object([&] {
          out.attribute("op", entry.first);
          out.attribute("schedule", entry.second.schedule);
          out.attribute("note", entry.second.note);
        });
    });
  });
  stream << '\n';
}

Attribute Tuning::find(StridedOp op, const Layout &layout,
                       function_ref<Attribute(Attribute)> adopt) const {
  auto entry =
      entries.empty() ? entries.end() : entries.find(getTuningKey(op, layout));
  if (entry == entries.end())
    return nullptr;
  std::string cause = "it is no schedule for this target";
  {
    // Other threads of a pass manager may be reporting errors of their own.
    ScopedDiagnosticHandler keepCause(
        op.getContext(),
        [&, own = std::this_thread::get_id()](Diagnostic &error) {
          if (std::this_thread::get_id() != own)
            return failure();
          cause = error.str();
          return success();
        });
    if (Attribute schedule =
            adopt(parseAttribute(entry->second.schedule, op.getContext())))
      return schedule;
  }
  emitWarning(op.getLoc(), "skipped a stale entry of the tuning file '")
      << path << "', for " << entry->first << ": " << cause;
  return nullptr;
}
