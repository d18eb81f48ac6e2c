"""The front end for PyTorch's ATen graphs. Its modules import `torch`; this file does not.

`tracing` gets forward and backward graphs from AOTAutograd. `partition` cuts one into regions and calls that are left
to PyTorch, and `translation` records a region as a Definition. None of these needs a GPU or a tensor's values.
`execution` runs the result.

To add an op, add its row to `elementwise.py`, `views.py`, `reductions.py` or `indexing.py`.
"""
