"""Small graphs gain little from a second thread, so most tests have one and each core runs tests of its own."""

import numba
import torch


def use_threads(count):
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)
