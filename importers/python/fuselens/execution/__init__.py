"""Executes recorded Definitions on PyTorch's tensors. Its modules import `torch`; this file does not."""
