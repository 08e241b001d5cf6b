"""What all plots share: one look, users' text as text, and a picture for a page."""

import base64
import io
import textwrap
import warnings
from typing import TYPE_CHECKING, Any

from rulemill._extras import import_extra
from rulemill.model.formatting import format_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#f0e442")
BLUE, ORANGE = PALETTE[:2]
GREY = "#6b7280"


def styled_axes(ax: "Axes | None", size: tuple[float, float] = (6.0, 3.8)) -> "Axes":
    """Return `ax`, or new pyplot axes of `size` inches, in the common style."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def page_axes(size: tuple[float, float] = (6.0, 3.8)) -> "Axes":
    """Return axes that pyplot does not know of, so that no window or notebook shows them."""
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    return figure.add_subplot()


def plain(text: Any, width: int = 60, lines: int = 3) -> str:
    """Return users' text wrapped to fit, and escaped so that ``$x$`` is not set as mathematics."""
    wrapped = textwrap.wrap(format_name(text), width)
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [" ".join(wrapped[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(wrapped).replace("$", r"\$")


def to_data_uri(figure: Any) -> str:
    """Return a figure as an SVG for an ``<img src>``: the same text on every run."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "rulemill"}
    image = io.BytesIO()
    with import_extra("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
