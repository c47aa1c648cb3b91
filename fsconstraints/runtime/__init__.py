"""How work is run: time limits, progress, compiled kernels, threads, processes and PyTorch."""
