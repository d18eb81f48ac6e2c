"""The little of `torch.nn` through which scripts make weights and call fusions."""

from __future__ import annotations

from typing import Any

from fuselens.standin.attributes import DTYPES
from fuselens.standin.tensor import Tensor, call
from fuselens.standin.unknown import UnknownBase


class Module(UnknownBase):
    def to(self, *args: Any, **options: Any) -> Module:
        for name, value in vars(self).items():
            if isinstance(value, Tensor | Module):
                setattr(self, name, value.to(*args, **options))
        return self

    def cuda(self, device: object = None) -> Module:
        return self.to("cuda")

    def half(self) -> Module:
        return self.to(DTYPES["float16"])

    def bfloat16(self) -> Module:
        return self.to(DTYPES["bfloat16"])

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        setattr(self, name, tensor)

    def eval(self) -> Module:
        return self


class Linear(Module):
    def __init__(self, in_features: int, out_features: int, bias: bool = True, **options: Any) -> None:
        bound = max(in_features, 1) ** -0.5
        self.weight = call("empty", out_features, in_features, **options).uniform_(-bound, bound)
        self.bias = call("empty", out_features, **options).uniform_(-bound, bound) if bias else None

    def forward(self, x: Any) -> Any:
        return call("linear", x, self.weight, self.bias)


class LayerNorm(Module):
    def __init__(self, normalized_shape: Any, eps: float = 1e-5, *args: Any, **options: Any) -> None:
        placement = {name: options[name] for name in ("device", "dtype") if name in options}
        self.eps = eps
        self.weight = call("ones", normalized_shape, **placement)
        self.bias = call("zeros", normalized_shape, **placement)

    def forward(self, x: Any) -> Any:
        return call("layer_norm", x)


class Embedding(Module):
    def __init__(self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, **options: Any) -> None:
        self.weight = call("randn", num_embeddings, embedding_dim, **options)

    def forward(self, x: Any) -> Any:
        return call("embedding", x, self.weight)
