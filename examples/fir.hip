// A FIR filter. It uses clang's builtins in place of the HIP headers, so that it compiles without ROCm.
#define __global__ __attribute__((global))

extern "C" __global__ void fir(float *out, const float *in, const float *taps, int tap_count) {
  int i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
          __builtin_amdgcn_workitem_id_x();
  for (int k = 0; k < tap_count; k++)
    out[i] += taps[k] * in[i + k];
}
