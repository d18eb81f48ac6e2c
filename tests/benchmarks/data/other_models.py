"""Models beyond the usual six. Nothing is tuned on Qwen3 or RegNet, so they show whether a gain is general.

They need `transformers`.
"""

import torch
import transformers
from models import Model, language


class ImageLoss(torch.nn.Module):
    """An image model of `transformers` as a function from images and labels to its loss."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.model(pixel_values=images).logits.float(), labels)


def qwen3() -> Model:
    return language("qwen3", 4, 2048, hidden_size=2560, intermediate_size=9728, num_hidden_layers=2,
                    num_attention_heads=32, num_key_value_heads=8, head_dim=128)("cuda")


def classifier(config: transformers.PretrainedConfig) -> Model:
    with torch.device("cuda"):
        model = transformers.AutoModelForImageClassification.from_config(config).to(torch.bfloat16)
    images = torch.randn(64, 3, 224, 224, device="cuda", dtype=torch.bfloat16)
    return ImageLoss(model).train(), (images, torch.randint(config.num_labels, (64,), device="cuda"))


def swin() -> Model:
    return classifier(transformers.SwinConfig(depths=[2, 2, 2, 2], num_labels=1000))


def regnet() -> Model:
    return classifier(transformers.RegNetConfig(depths=[2, 2, 2, 2], num_labels=1000))
