// Just enough of CUDA to run the big-integer kernels on the CPU. Blocks run one after another,
// and a block's threads are fibers that give way to each other at every barrier.
//
// A warp's votes and shuffles are barriers for the whole block, so every thread must reach them.

#undef _FORTIFY_SOURCE  // It takes a jump to another stack for a corrupt one.
#include <setjmp.h>
#include <ucontext.h>

#include <tuple>
#include <utility>

#define __global__
#define __device__
#define __constant__ static const
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned MOST_THREADS = 1024;

struct Fiber {
  jmp_buf resume;
  bool started, finished;
  alignas(64) char stack[32 * 1024];
};

static Fiber fibers[MOST_THREADS];
static jmp_buf scheduler;
static void (*body)();
static unsigned long long lanes[MOST_THREADS];

static void give_way() {
  if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void live() {
  for (;;) {
    body();
    fibers[threadIdx.x].finished = true;
    give_way();
  }
}

static void resume(Fiber& fiber) {
  if (_setjmp(scheduler)) return;
  if (std::exchange(fiber.started, true)) _longjmp(fiber.resume, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = fiber.stack;
  start.uc_stack.ss_size = sizeof fiber.stack;
  makecontext(&start, live, 0);
  setcontext(&start);
}

static void run_block() {
  for (unsigned t = 0; t < blockDim.x; ++t) fibers[t].finished = false;
  for (unsigned running = blockDim.x; running;) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      if (fibers[threadIdx.x].finished) continue;
      resume(fibers[threadIdx.x]);
      running -= fibers[threadIdx.x].finished;
    }
  }
}

template <class Parameter>
Parameter take(const char*& bytes) {
  return *reinterpret_cast<const Parameter*>(std::exchange(bytes, bytes + sizeof(Parameter)));
}

// `extra` is as cuLaunchKernel takes it. This returns false for a launch that CUDA would refuse.
template <auto KERNEL, class... Parameter>
bool launch(void (*)(Parameter...), unsigned blocks, unsigned threads, const char** extra) {
  const auto size = *reinterpret_cast<const std::size_t*>(extra[3]);
  if (size != (sizeof(Parameter) + ...) || !blocks || threads - 1 >= MOST_THREADS) return false;
  static std::tuple<Parameter...> arguments;
  const char* bytes = extra[1];
  arguments = std::tuple<Parameter...>{take<Parameter>(bytes)...};
  body = [] { std::apply(KERNEL, arguments); };
  gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block();
  return true;
}

}  // namespace emulator

#define EXPORT(kernel)                                                    \
  extern "C" __attribute__((visibility("default"))) bool launch_##kernel( \
      unsigned blocks, unsigned threads, const char** extra) {            \
    return emulator::launch<kernel>(kernel, blocks, threads, extra);      \
  }

inline void __syncthreads() { emulator::give_way(); }
inline void __syncwarp() { emulator::give_way(); }
inline void __threadfence() {}

inline unsigned __ballot_sync(unsigned, bool vote) {
  auto& votes = emulator::lanes[threadIdx.x / 32];
  votes = (threadIdx.x % 32 ? votes : 0) | unsigned(vote) << threadIdx.x % 32;
  __syncwarp();
  const unsigned result = votes;
  __syncwarp();
  return result;
}

inline unsigned long long __shfl_down_sync(unsigned, unsigned long long value, unsigned by) {
  emulator::lanes[threadIdx.x] = value;
  __syncwarp();
  if (threadIdx.x % 32 + by < 32) value = emulator::lanes[threadIdx.x + by];
  __syncwarp();
  return value;
}

template <class T>
T __shfl_sync(unsigned, T value, unsigned source) {
  emulator::lanes[threadIdx.x] = value;
  __syncwarp();
  value = emulator::lanes[threadIdx.x / 32 * 32 + source % 32];
  __syncwarp();
  return value;
}

inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __double2int_rn(double x) { return __builtin_lrint(x); }

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> T __ldg(const T* address) { return *address; }
template <class T, class V> T atomicAdd(T* to, V value) { return std::exchange(*to, *to + value); }
template <class T, class V> T atomicExch(T* to, V value) { return std::exchange(*to, value); }
template <class T> T atomicMax(T* to, T value) { return std::exchange(*to, max(*to, value)); }

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return (static_cast<unsigned long long>(high) << 32 | low) << by % 32 >> 32;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return (static_cast<unsigned long long>(high) << 32 | low) >> by % 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
