#pragma once

// The fake CUDA driver and cuBLAS share the fake NVML's settings (../nvml_settings.h), and add these:
//
//   cuda_version (13000), capability (9), cuda_hidden, step_ms (10: the time that a multiplication takes),
//   corrupt (the number of the multiplication that gets a wrong bit), always_wrong, idle (multiplies nothing),
//   die (the number of the multiplication from which on it fails), capability_minor (0), compute_mode, memory_share (1:
//   of the free memory, what can be had), and the statuses of calls: cuda_init_status, retain_status, create_status,
//   gemm_status; upload_ms and peer_ms (2: the time that a copy takes)
//
// CUDA lists the GPUs in the reverse of NVML's order. Each has 128 KiB of memory.
// NOLINTBEGIN(readability-identifier-naming): named like the driver's symbols
extern "C" {
// Of the calling thread's GPU.
double fakeCudaSetting(const char* name, double otherwise);
// As after a fault, the calling thread's context fails from now on.
void fakeCudaBreakContext();
}
// NOLINTEND(readability-identifier-naming)
