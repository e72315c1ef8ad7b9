// a + b, or a + ~b + 1, on numbers laid out as in words.cuh. A thread takes a run of words, as in
// carry.cuh. Loops are full of sums, so this kernel is launched early, and reads without __ldg.

#include "bigint/carry.cuh"

extern "C" __global__ void __launch_bounds__(1024)
    add(Numbers out, u32* outcomes, Numbers a, Numbers b, i64 subtract) {
  const Run run(out);
  const Number x = a[run.row], y = b[run.row];
  await_predecessor();
  write_carried(out, run, outcomes, [&](u32 k) {
    const u32 of_x = x.words[min(k, x.size - 1)], of_y = y.words[min(k, y.size - 1)];
    return u64(of_x) + flipped(of_y, subtract ? FULL : 0) + (k == 0 && subtract);
  });
}
