"""The reader: runs a script without a GPU, and sends each fusion and input set that it finds as a Case."""
