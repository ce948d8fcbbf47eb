"""Mask colors and class lists that several datasets share."""

BLACK = (0, 0, 0)
RED = (255, 0, 0)
GREEN = (0, 255, 0)

CROP_WEED_CLASSES = ["soil", "crop", "weed"]
CROP_WEED_COLORS = {BLACK: 0, GREEN: 1, RED: 2}

SORGHUM_CLASSES = ["background", "sorghum", "weed"]
SORGHUM_COLORS = {(199, 199, 199): 0, (31, 119, 180): 1, (255, 127, 14): 2}
