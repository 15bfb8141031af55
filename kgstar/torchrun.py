"""The switch for several workers, which costs nothing where there is one."""

import os
from contextlib import AbstractContextManager, nullcontext

lazy from kgstar.training.crew import assembled


def workers() -> AbstractContextManager[None]:
    """Under torchrun, the first process runs the block, and the others only help it to train and then exit."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return nullcontext()

    return assembled()
