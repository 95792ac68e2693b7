// A plugin that keeps clang-tidy's checks out of system headers, as clangd
// does. clang-tidy reports nothing there anyway, but some checks would walk all
// of MLIR's headers for each file, which takes several times as long as the
// rest of the work.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
class ScopeSetter final : public ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    const SourceManager &sources = context.getSourceManager();
    std::vector<Decl *> own;
    for (Decl *decl : context.getTranslationUnitDecl()->decls())
      if (decl->getLocation().isValid() &&
          !sources.isInSystemHeader(decl->getLocation()))
        own.push_back(decl);
    context.setTraversalScope(own);
  }
};

class OwnCodeOnly final : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<ScopeSetter>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

using Registration = FrontendPluginRegistry::Add<OwnCodeOnly>;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
static Registration registration("own-code-only", "Skips system headers");
