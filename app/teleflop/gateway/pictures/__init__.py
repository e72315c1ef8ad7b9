"""Pictures of stored arrays: any array as a small grid of cells, made in bounded memory."""

from teleflop.gateway.pictures.drawing import draw
from teleflop.gateway.pictures.schema import Picture

__all__ = ["Picture", "draw"]
