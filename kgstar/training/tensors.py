"""Tensors in files that hold no code."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

type Tensors = dict[str, Tensor]


def on_host(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def save_tensors(tensors: Tensors, path: Path) -> None:
    try:
        save_file(on_host(tensors), path)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def load_tensors(path: Path) -> Tensors:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(f"{path.name}: {error}") from error
