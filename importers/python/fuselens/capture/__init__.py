"""Opens PyTorch code with no GPU and no memory for its tensors. Its modules import `torch`; this file does not.

The script runs on fake CPU tensors, which `cuda_rules` makes dispatch as CUDA's would. `recorder` writes each ATen call
on a `tape`, and `step` picks one step's graphs from it. `functional` and `passes` bring a graph into the form that the
front end in `fuselens.fx` takes, and `model` sends the fusions and describes the rest.
"""
