"""The hot loops: each has a PyTorch reference and tested twins for CPU or GPU."""
