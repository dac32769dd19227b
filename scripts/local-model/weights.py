"""Reads a Hugging Face checkpoint without PyTorch."""

from pathlib import Path

import numpy as np
import safetensors
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def load(folder: Path) -> dict[str, Tensor]:
    """Returns the floating-point tensors of a checkpoint, widened to 32 bits."""
    tensors: dict[str, Tensor] = {}
    for name, view in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        if view["dtype"] == "F32":
            flat = np.frombuffer(view["data"], np.float32)
        elif view["dtype"] == "BF16":
            # NumPy has no bfloat16, which is the upper half of a float32.
            flat = (np.frombuffer(view["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        elif view["dtype"].startswith("I"):
            continue  # position ids, not weights
        else:
            raise ValueError(f"{name}: cannot read tensors of type {view['dtype']}")
        tensors[name] = flat.reshape(view["shape"])
    return tensors
