"""A pruned network, drawn from its inputs on the left to its classes on the right."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rulemill.figures import BLUE, GREY, ORANGE, plain, styled_axes
from rulemill.model.formatting import format_name
from rulemill.neurorule.network import HiddenUnit, Network
from rulemill.table import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


MOST_NUMBERED = 16
"""With more connections than this, their weights would overprint."""
MOST_VALUES_LISTED = 4


def plot_network(network: Network, ax: "Axes | None" = None) -> "Axes":
    """Draw each connection that is left, as wide as its weight; negative ones are dashed."""
    n_inputs, n_units = network.input_weights.shape
    tallest = max(n_inputs, 2 * n_units, len(network.output_bias))
    ax = styled_axes(ax, (9, min(max(4, 1 + 0.3 * tallest), 30)))
    ax.set_axis_off()
    ax.set_title(f"The pruned network: {network.n_connections} connections")
    ax.set(xlim=(-1.1, 2.6), ylim=(-0.08, 1.02))

    inputs, outputs = _heights(n_inputs), _heights(len(network.output_bias))
    # A unit sits near the inputs that it reads, which spares crossings.
    reads = network.input_weights != 0
    units = _heights(n_units)[np.argsort(np.argsort(-(inputs @ reads) / reads.sum(axis=0)))]
    numbered = network.n_connections <= MOST_NUMBERED
    _draw_links(ax, 0, inputs, units, network.input_weights, numbered)
    _draw_links(ax, 1, units, outputs, network.output_weights, numbered)

    size = float(np.clip(0.6 * 72 * ax.bbox.height / ax.figure.dpi / max(tallest, 1), 4, 9))
    for layer, heights in enumerate((inputs, units, outputs)):
        ax.scatter(
            [layer] * len(heights), heights, (1.2 * size) ** 2, "white", edgecolors=GREY, zorder=3
        )
    for bit, height in zip(network.inputs, inputs, strict=True):
        ax.text(-0.06, height, plain(str(bit), 40), ha="right", va="center", size=size)
    for at, (unit, height) in enumerate(zip(network.units, units, strict=True)):
        label = f"h{at + 1}: {_values(unit)}"
        ax.annotate(
            label,
            (1, height),
            (0, size),
            textcoords="offset points",
            ha="center",
            size=size,
            bbox=_BACKING,
        )
    for label, height in zip(network.output_classes, outputs, strict=True):
        ax.text(2.06, height, plain(format_name(label), 24), va="center", size=size)

    ax.plot([], [], color=BLUE, label="positive weight")
    ax.plot([], [], color=ORANGE, linestyle="--", label="negative weight")
    ax.legend(loc="lower center", ncols=2, frameon=False, borderaxespad=0)
    return ax


_BACKING: dict[str, Any] = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def _heights(count: int) -> Floats:
    return 1 - (np.arange(count) + 0.5) / max(count, 1)


def _draw_links(
    ax: "Axes", layer: int, starts: Floats, ends: Floats, weights: Floats, numbered: bool
) -> None:
    largest = np.abs(weights).max(initial=0)
    for source, target in np.argwhere(weights):
        weight, start, end = weights[source, target], starts[source], ends[target]
        color, style = (BLUE, "-") if weight > 0 else (ORANGE, "--")
        width = 0.5 + 2.5 * abs(weight) / largest
        ax.plot([layer, layer + 1], [start, end], color=color, linestyle=style, linewidth=width)
        if numbered:
            along = 0.7 if layer and len(ends) > len(starts) else 0.35
            place = layer + along, start + along * (end - start)
            ax.text(*place, f"{weight:+.1f}", ha="center", va="center", size=8, bbox=_BACKING)


def _values(unit: HiddenUnit) -> str:
    if len(unit.values) > MOST_VALUES_LISTED:
        return f"{len(unit.values)} values"
    return ", ".join(f"{value:+.2f}" for value in unit.values)
