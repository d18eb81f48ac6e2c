"""What one other compiler did with one graph, in its own terms. Whatever a dump leaves out stays empty or None."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

Dim3 = tuple[int, int, int]

# These kinds of op compute nothing, as in engine/report/comparison.cpp. Compilers move, repeat and drop them freely.
IDLE_KINDS = frozenset({"input", "broadcast", "reshape", "permute", "slice", "cast", "set", "segment_set"})
UNKNOWN_SIZE = -1
# No tensor is larger, as in engine/report/limits.h.
MAX_AXES = 32
_MAX_ELEMENTS = 1 << 40
_ITEM_SIZES = {
    **dict.fromkeys(("Bool", "Float8_e4m3fn", "Float8_e5m2", "Float8_e8m0fnu"), 1),
    **dict.fromkeys(("Half", "BFloat16"), 2),
    **dict.fromkeys(("Float", "Int32"), 4),
    **dict.fromkeys(("Double", "Int", "UInt64", "ComplexFloat"), 8),
    "ComplexDouble": 16,
}


def bytes_of(dtype: str | None, sizes: tuple[int, ...] | None) -> int | None:
    if dtype is None or sizes is None or UNKNOWN_SIZE in sizes or math.prod(sizes) > _MAX_ELEMENTS:
        return None
    return _ITEM_SIZES[dtype] * math.prod(sizes)


@dataclass
class Op:
    """One tensor and the op that gives it."""

    name: str
    # The op's name in a Definition, where it has one.
    kind: str
    text: str = ""
    operands: list[str] = field(default_factory=list)
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    # These axes repeat one element, and so take no memory.
    expanded: frozenset[int] = frozenset()
    # Ops of one kind were defined in this order.
    rank: int = 0
    # The Definition's values that it computes, or helps to. They are found by `matching`, or known from a live run.
    values: tuple[int, ...] = ()

    @property
    def bytes(self) -> int | None:
        sizes = self.shape and tuple(1 if axis in self.expanded else size for axis, size in enumerate(self.shape))
        return bytes_of(self.dtype, sizes)


@dataclass
class Kernel:
    name: str
    source: str = ""
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared_bytes: int | None = None
    registers: int | None = None


@dataclass(eq=False)
class Segment:
    scheduler: str
    # These three hold the names of ops.
    ops: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    kernel: Kernel | None = None
    library_call: str = ""
    why: str = ""
    schedule: dict[str, str] = field(default_factory=dict)
    # Inductor's names for the source graph's nodes that went into it, and for the buffers that it writes.
    source_nodes: list[str] = field(default_factory=list)
    buffers: list[str] = field(default_factory=list)
    # The Definition's values that a live run places here, besides those of its ops.
    values: set[int] = field(default_factory=set)


@dataclass
class Cut:
    producer: Segment
    consumer: Segment
    tensors: list[str] = field(default_factory=list)
    # It is None where the tensors' own sizes tell.
    bytes: int | None = None
    reason: str = ""
    blamed: list[str] = field(default_factory=list)


@dataclass
class Launch:
    """A kernel, a memset or a memcpy of one execution, with its duration in each execution."""

    kernel: Kernel
    samples_us: list[float] = field(default_factory=list)
    segment: Segment | None = None


@dataclass
class Recording:
    # "nvfuser", "inductor", or the profiler's name for kernels of neither.
    compiler: str
    # The ops by name, with operands before their users.
    ops: dict[str, Op] = field(default_factory=dict)
    # Whether the inputs among them are in the order of the graph's arguments.
    has_input_order: bool = False
    segments: list[Segment] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    launch_count: int | None = None
    version: str = ""
    device: str = ""
    notes: list[str] = field(default_factory=list)
    # The lines that it was read from, and no others. Reading them again gives the same segments and cuts.
    dump: str = ""

    def add_op(self, op: Op) -> None:
        """A second op of one name is a recomputation. An operand that the dump never defined is left out."""
        if op.name not in self.ops:
            op.operands = [name for name in op.operands if name in self.ops]
            self.ops[op.name] = op

    def total_bytes(self, names: list[str]) -> int | None:
        sizes = [self.ops[name].bytes for name in names]
        return None if not sizes or None in sizes else sum(size or 0 for size in sizes)
