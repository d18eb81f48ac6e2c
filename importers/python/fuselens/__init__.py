"""The Python side of Fuselens: the nvFuser front end, the reader of repro scripts, and the PyTorch peers."""

# Where a child talks to the application, as in engine/report/messages.h.
MESSAGE_DESCRIPTOR = 3
