"""What a user would write in PyTorch instead."""

import numpy as np
import torch
from torch import nn

from wearjax.data.scaling import resize

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True
# Elsewhere PyTorch emulates it, many times more slowly than float32.
HAS_BFLOAT16 = (
    torch.cuda.is_bf16_supported(including_emulation=False)
    if DEVICE == "cuda"
    else any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16", "bf16")))
)
PRECISIONS = {"float32": False} | ({"bfloat16": True} if HAS_BFLOAT16 else {})


def placed(model: nn.Module) -> nn.Module:
    return model.to(DEVICE, memory_format=torch.channels_last)


def as_tensor(pixels: object) -> torch.Tensor:
    """Bytes of (batch, height, width, channels) as channels-last floats from 0 to 1."""
    return torch.as_tensor(pixels).to(DEVICE).permute(0, 3, 1, 2) / 255


def precision(bfloat16: bool) -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16)


def smp_unet(pretrained: bool) -> nn.Module:
    import segmentation_models_pytorch as smp

    return placed(smp.Unet("tu-resnet18", encoder_weights=pretrained or None))


def logits_of(model: nn.Module, images: np.ndarray, bfloat16: bool) -> torch.Tensor:
    with precision(bfloat16):
        return model((as_tensor(images) - 0.45) / 0.225).float()


def mask_of(
    model: nn.Module, image: np.ndarray, working: tuple[int, int], bfloat16: bool
) -> np.ndarray:
    """From a picture to a mask of its size, by way of the `working` size."""
    height, width = working
    padding = (0, -height % 32), (0, -width % 32), (0, 0)
    with torch.inference_mode():
        padded = np.pad(resize(image, working), padding, "symmetric")
        logits = logits_of(model, padded[None], bfloat16)[0, 0, :height, :width, None]
    return (resize(logits.cpu().numpy(), image.shape)[..., 0] > 0).astype(np.uint8)


def soft_iou(logits: torch.Tensor, target: torch.Tensor, axes: tuple[int, ...]) -> torch.Tensor:
    found = logits.float().sigmoid()
    overlap = (found * target).sum(axes)
    return 1 - ((overlap + 1) / ((found + target).sum(axes) - overlap + 1)).mean()


class PaperUNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (64, 128, 256, 512, 1024)) -> None:
        super().__init__()

        def block(given: int, width: int) -> nn.Module:
            layers = []
            for channels in (given, width):
                convolution = nn.Conv2d(channels, width, 3, padding=1)
                layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(map(block, (3, *widths), widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(block(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([enlarge(x), skips.pop()], 1))
        return self.head(x)
