#pragma once

// The fake CUDA driver and cuBLAS share the fake NVML's settings (../nvml_settings.h), and add these:
//
//   cuda_version (13000), capability (9), cuda_hidden, step_ms (10: the time that a multiplication takes),
//   corrupt (the number of the multiplication that gets a wrong bit), always_wrong, idle (multiplies nothing),
//   die (the number of the multiplication from which on it fails)
//
// CUDA lists the GPUs in the reverse of NVML's order. Each has 128 KiB of memory.
// NOLINTBEGIN(readability-identifier-naming): named like the driver's symbols
extern "C" {
// Of the calling thread's GPU.
double fakeCudaSetting(const char* name, double otherwise);
}
// NOLINTEND(readability-identifier-naming)
