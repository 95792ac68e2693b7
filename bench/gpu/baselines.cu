// What `red` is timed beside: CUB, and a plain read. All on the default stream.

#include <cub/cub.cuh>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>

namespace {
constexpr int kThreads = 256;
__device__ unsigned sink;

template <int Loads>
__global__ void readKernel(const uint4 *data, int64_t count) {
  int64_t first = int64_t{blockIdx.x} * kThreads * Loads + threadIdx.x;
  unsigned seen = 0;
#pragma unroll
  for (int i = 0; i < Loads; ++i) {
    int64_t at = first + i * kThreads;
    uint4 words = data[at < count ? at : count - 1];
    seen |= words.x ^ words.y ^ words.z ^ words.w;
  }
  // The data never gives this, but the compiler cannot know.
  if (seen == 0x5eed)
    sink = seen;
}

template <int Loads> void launchRead(const uint4 *data, int64_t count) {
  readKernel<Loads>
      <<<(count - 1) / (kThreads * Loads) + 1, kThreads>>>(data, count);
}

struct RowStart {
  int length;
  __host__ __device__ int operator()(int row) const { return row * length; }
};
} // namespace

extern "C" int plainRead(const uint4 *data, int64_t bytes, int loads) {
  auto launch = loads == 1   ? launchRead<1>
                : loads == 2 ? launchRead<2>
                : loads == 4 ? launchRead<4>
                             : launchRead<8>;
  launch(data, bytes / sizeof(uint4));
  return cudaGetLastError();
}

// With a null `scratch`, these only set `bytes`.
#define CUB_CASE(name, Op, In, Out, ...)                                       \
  extern "C" int name(void *scratch, size_t *bytes, const In *in, Out *out,    \
                      int rows, int length) {                                  \
    if (rows == 1)                                                             \
      return cub::DeviceReduce::Op(scratch, *bytes, in, __VA_ARGS__, length);  \
    auto starts = thrust::make_transform_iterator(                             \
        thrust::counting_iterator<int>(0), RowStart{length});                  \
    return cub::DeviceSegmentedReduce::Op(scratch, *bytes, in, out, rows,      \
                                          starts, starts + 1);                 \
  }

template <typename T> using Found = cub::KeyValuePair<int, T>;

CUB_CASE(cub_sum_f32, Sum, float, float, out)
CUB_CASE(cub_sum_f64, Sum, double, double, out)
CUB_CASE(cub_sum_i8, Sum, int8_t, int32_t, out)
CUB_CASE(cub_max_f32, Max, float, float, out)
CUB_CASE(cub_max_u8, Max, uint8_t, uint8_t, out)
CUB_CASE(cub_argmax_f32, ArgMax, float, Found<float>, &out->value, &out->key)
CUB_CASE(cub_argmax_f16, ArgMax, __half, Found<__half>, &out->value, &out->key)
CUB_CASE(cub_argmin_i64, ArgMin, int64_t, Found<int64_t>, &out->value,
         &out->key)
