// A RedReducer that Python owns.

#ifndef RED_PYTHON_NATIVE_REDUCER_H
#define RED_PYTHON_NATIVE_REDUCER_H

#include "Arrays.h"

#include <memory>
#include <string>

namespace red::python {

class Reducer {
public:
  Reducer(const std::string &source, const std::string &target,
          const std::string &options, const nb::bytes &cacheFolder);

  void apply(uint64_t axes, const RedArray *arguments, int64_t argumentCount,
             const RedArray *results, int64_t resultCount, uintptr_t stream,
             bool releasesGil) const;

private:
  std::unique_ptr<RedReducer, void (*)(RedReducer *)> reducer{
      nullptr, redReducerDestroy};
};

} // namespace red::python

#endif // RED_PYTHON_NATIVE_REDUCER_H
