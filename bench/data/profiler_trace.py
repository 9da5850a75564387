"""Synthetic PyTorch profiler traces of two ranks, laid out as Kineto writes them.

Each kernel comes with a launch, a bookkeeping call, four operators and two flow events, about the mix of a real trace.
"""

from typing import BinaryIO

KERNELS_PER_STEP = 500
KERNEL_US = (100, 150)  # rank 1 is the slow one
TRANSFER_US = 1000
STEP_US = KERNELS_PER_STEP * max(KERNEL_US) + TRANSFER_US + 200
KERNEL_NAME = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
    "at::detail::Array<char*, 3> >(int, at::native::CUDAFunctor_add<float>, at::detail::Array<char*, 3>)"
)
GEOMETRY = (
    '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 96, "shared memory": 0,\n'
    '      "blocks per SM": 0.074074, "warps per SM": 1.259259, "grid": [8, 1, 1], "block": [544, 1, 1]'
)
COLLECTIVE = '"Collective name": "allreduce", "Process Group Name": "0", "Process Group Ranks": "[0, 1]"'


def event(category: str, name: str, start_us: float, duration_us: float, arguments: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 2910249, "tid": 2910249,\n'
        f'    "ts": {start_us:.3f}, "dur": {duration_us:.3f},\n    "args": {{\n      {arguments}\n    }}\n  }},\n'
    )


def launch(name: str, number: int, host_us: float, start_us: float, duration_us: float, more: str = "") -> str:
    ids = f'"External id": {number}, "correlation": {number}'
    operator = f'"External id": {number},"Record function id": {number}, "Ev Idx": {number}'
    flow = f'  {{\n    "ph": "s", "id": {number}, "pid": 0, "tid": 7, "ts": {host_us:.3f},\n'
    flow += '    "cat": "ac2g", "name": "ac2g"\n  },\n'
    return (
        4 * event("cpu_op", "torch::autograd::AccumulateGrad", host_us, 8, operator)
        + event("cuda_runtime", "cudaStreamIsCapturing", host_us, 1, '"cbid": 317, "correlation": 0')
        + event("cuda_runtime", "cudaLaunchKernel", host_us + 2, 5, ids)
        + event("kernel", name, start_us, duration_us, f"{ids}, {GEOMETRY}{more}")
        + 2 * flow
    )


def step(rank: int, number: int) -> str:
    start_us = 4_458_676_416_788 + number * STEP_US
    first_id = 1_000_000 + number * (KERNELS_PER_STEP + 1)
    parts = [event("user_annotation", f"ProfilerStep#{number}", start_us, STEP_US, '"Ev Idx": 1')]
    gpu_us = start_us + 20
    for at in range(KERNELS_PER_STEP):
        parts.append(launch(KERNEL_NAME, first_id + at, start_us + 10 * at, gpu_us, KERNEL_US[rank]))
        gpu_us += KERNEL_US[rank]
    host_us, end_us = start_us + 10 * KERNELS_PER_STEP, start_us + STEP_US - 180
    last_id = first_id + KERNELS_PER_STEP
    parts.append(launch("ncclDevKernel_AllReduce", last_id, host_us, gpu_us, end_us - gpu_us, f", {COLLECTIVE}"))
    parts.append(event("cuda_runtime", "cudaDeviceSynchronize", host_us + 10, end_us - host_us, '"correlation": 1'))
    return "".join(parts)


def write(file: BinaryIO, size_bytes: int, rank: int) -> None:
    job = f'{{"backend": "nccl", "rank": {rank}, "world_size": 2}}'
    file.write(f'{{\n  "schemaVersion": 1,\n  "distributedInfo": {job},\n  "traceEvents": [\n'.encode())
    for number in range(max(2, size_bytes // len(step(0, 0)))):
        file.write(step(rank, number).encode())
    file.write(b'  {"ph": "M", "name": "process_name"}\n  ],\n  "baseTimeNanoseconds": 1711964646000000000\n}\n')


def write_fast_rank(file: BinaryIO, size_bytes: int) -> None:
    write(file, size_bytes, 0)


def write_slow_rank(file: BinaryIO, size_bytes: int) -> None:
    write(file, size_bytes, 1)
