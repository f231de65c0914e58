"""The GPU's path with no GPU: torch on its CPU device, and our kernels and their host code in Numba's simulator.

The simulator interprets each thread in Python. For whole frames, Numba compiles the same source as one CPU thread.
"""

import types
from functools import cache

import numba
import numpy as np
import torch

from seg_core.runtime.backends import registry, torch_engine
from seg_core.runtime.kernels import camera_pixels, kernels

ONE_THREAD = types.ModuleType("one_thread")
ONE_THREAD.grid = numba.njit(lambda dimensions: 0)
ONE_THREAD.gridsize = numba.njit(lambda dimensions: 1)


class CompiledKernel:
    """`launches` has the types of each launch's arguments."""

    def __init__(self, kernel):
        source = types.FunctionType(kernel.fn.__code__, {**kernel.fn.__globals__, "cuda": ONE_THREAD})
        self._function = numba.njit(source, boundscheck=True)
        self.launches = []

    def __getitem__(self, configuration):
        return self._launch

    def _launch(self, *arguments):
        arguments = [np.asarray(each) if hasattr(each, "copy_to_host") else each for each in arguments]
        self.launches.append(tuple(map(numba.typeof, arguments)))
        self._function(*arguments)


compiled = cache(CompiledKernel)


def simulate_gpu(patch, compile_kernels=True):
    """`patch` is like setattr."""
    patch(registry, "gpu_names", lambda: ["simulator"])
    patch(torch_engine, "torch_device", lambda gpu: torch.device("cpu"))
    patch(camera_pixels, "BLOCKS", 2)
    patch(camera_pixels, "THREADS", 3)
    if compile_kernels:
        patch(kernels, "resample", compiled(kernels.resample))
        patch(kernels, "draw", compiled(kernels.draw))
