"""The backend's `report` option, which records one step of a real run. Its modules import `torch`; this file does not.

`steps` finds where steps begin, and runs PyTorch's profiler over two of them. `watching` marks each call of a compiled
pass for the profiler, `gpu_trace` reads from the trace what the GPU did for each call, and `report` writes the Report.
"""
