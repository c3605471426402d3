"""What every request passes first: who may ask, from where, and how much they may send."""

from .gradio_routes import only_the_page
from .middleware import Guard

__all__ = ["Guard", "only_the_page"]
