"""A plain PyTorch module with no dependency on weedbench."""

from torch import Tensor, nn


class Dilated(nn.Module):
    """Predicts a residual. Dilated convolutions give a few layers a receptive field that covers the blur kernel."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.PReLU(width))
        for dilation in (2, 4, 2):
            self.features.extend([nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation), nn.PReLU(width)])
        self.correction = nn.Conv2d(width, 3, 3, padding=1)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        return images + self.correction(self.features(8 * (images - 0.5)))
