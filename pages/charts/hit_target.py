"""Interactive regions of a chart."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class HitTarget:
    """The readout and the action of a box or an edge that responds to hover and click."""

    name: str  # the first line of the readout, shown under the panel on hover
    is_edge: bool = False
    # The readout's second line. {0} and {1} are the current frame's items of `readout_series`.
    readout_template: str = ""
    readout_series: tuple[Sequence[str], Sequence[str]] = ((), ())
    focus_id: int = 0  # marks with this `focus` are visible while the target is hovered
    action: str = ""  # what a click sends to the server
    required_setting: str = ""  # the setting that the action changes
    button_label: str = ""  # if set, the target is a button, and the first tap activates it
