"""Merge several scenes into one that has the last frame of each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from .scene import ALL_FRAMES, HintType, Mark, Panel, Playback, Scene
from .sweep_context import Box, SweepFrameContext, Viewport

_MIN_LAST_COLUMN_WIDTH = 0.31  # a narrower last column is unreadable after scaling
# A shareable mark that is in every frame is sent once. Other animatable marks become "moving_*".
_ANIMATABLE_KINDS = ("line", "dots", "text")
_SHAREABLE_KINDS = (*_ANIMATABLE_KINDS, "image", "band", *get_args(HintType))


def merge_sweep_scenes(
    build_scene: Callable[[int, SweepFrameContext], Scene],
    layout_indices: Sequence[int],
    playback: Playback,
    width: float,
) -> Scene:
    """Return a scene whose frame i is the last frame of `build_scene(i, context)`.

    Its panels fill the left fraction `width` of the chart. Only the scenes at `layout_indices`
    determine the axis ranges.
    """
    viewports: dict[Box, list[Viewport]] = defaultdict(list)
    for index in layout_indices:
        for panel in build_scene(index, SweepFrameContext()).panels:
            viewports[panel.box].append(Viewport(panel.x, panel.y, panel.aspect_ratio))
    right = min((box[0] for box in viewports if _can_omit_panel(box, viewports)), default=1)
    context = SweepFrameContext(viewports, width_scale=width / right)
    scenes = [build_scene(index, context) for index in range(len(playback.frame_positions))]

    constant = [
        text for text in scenes[0].observations if all(text in s.observations for s in scenes)
    ]
    narration = [" ".join(t for t in scene.observations if t not in constant) for scene in scenes]
    merged = Scene(scenes[0].description, playback, observations=constant, narrations=[narration])
    panels: dict[Box, Panel] = {}
    for panel in (panel for scene in scenes for panel in scene.panels):
        if panel.box[0] < width - 1e-9 and panel.box not in panels:
            panels[panel.box] = replace(panel, scene=merged, index=len(panels))
    merged.panels = list(panels.values())
    marks_by_frame = [list(_extract_last_frame(scene, panels)) for scene in scenes]
    merged.marks = [*_merge_legend_entries(marks_by_frame), *_merge_marks(marks_by_frame)]
    return merged


def _can_omit_panel(box: Box, boxes: Iterable[Box]) -> bool:
    """Return whether `box` is a narrow last column that none of `boxes` extends into."""
    left, top, right, bottom = box
    is_narrow_last_column = (top, right, bottom) == (
        0,
        1,
        1,
    ) and right - left < _MIN_LAST_COLUMN_WIDTH
    return is_narrow_last_column and not any(other[0] < left < other[2] for other in boxes)


def _extract_last_frame(scene: Scene, panels: dict[Box, Panel]) -> Iterator[Mark]:
    """Yield the marks of the last frame of `scene`, reassigned to the merged scene's `panels`."""
    for mark in scene.marks:
        panel = panels.get(scene.panels[mark.panel].box)
        if panel is None or mark.frame not in (ALL_FRAMES, scene.frame_count - 1):
            continue
        kind, target, levels = mark.kind.removeprefix("moving_"), mark.target, mark.weight_levels
        if target:
            firsts, seconds = target.readout_series
            target = replace(target, readout_series=(firsts[-1:], seconds[-1:]))
        yield replace(
            mark,
            kind=kind,
            panel=panel.index,
            frame=ALL_FRAMES,
            us=mark.us[-1:],
            vs=mark.vs[-1:],
            zs=mark.zs[-1:],
            texts=mark.texts[-1:] if kind in ("text", "key") else mark.texts,
            weight_levels=None if levels is None else levels[:, -1:],
            target=target,
        )


def _get_identity(mark: Mark) -> Hashable:
    """Return a value that is equal for marks that draw the same, or None if it is not shareable."""
    if mark.kind not in _SHAREABLE_KINDS:
        return None
    points = tuple(frame.tobytes() for frame in (*mark.us, *mark.vs, *mark.zs, *mark.v2s))
    appearance = mark.style, mark.text_style, mark.is_zoomable
    return mark.kind, mark.panel, mark.focus, appearance, mark.texts, points


def _merge_marks(marks_by_frame: list[list[Mark]]) -> Iterator[Mark]:
    """Yield once each mark that all frames share, and the others tagged with their frame."""
    identities = [list(map(_get_identity, marks)) for marks in marks_by_frame]
    shared = set(identities[0]).intersection(*identities[1:]) - {None}
    for frame, marks in enumerate(marks_by_frame):
        for mark, identity in zip(marks, identities[frame], strict=True):
            if identity in shared:
                if frame == 0:
                    yield mark
            elif mark.kind != "key":
                kind = f"moving_{mark.kind}" if mark.kind in _ANIMATABLE_KINDS else mark.kind
                yield replace(mark, kind=kind, frame=frame)


def _merge_legend_entries(marks_by_frame: list[list[Mark]]) -> Iterator[Mark]:
    """Merge the nth legend entry of each style in every frame into one, with a text per frame."""
    entries: dict[Hashable, Mark] = {}
    texts: dict[Hashable, list[str]] = defaultdict(lambda: [""] * len(marks_by_frame))
    for frame, marks in enumerate(marks_by_frame):
        counts: Counter[Hashable] = Counter()
        for mark in (mark for mark in marks if mark.kind == "key"):
            appearance = mark.panel, mark.style, mark.text_style
            counts[appearance] += 1
            entries[appearance, counts[appearance]] = mark
            texts[appearance, counts[appearance]][frame] = mark.texts[-1] if mark.texts else ""
    for entry_id, mark in entries.items():
        is_constant = len(set(texts[entry_id])) == 1
        yield mark if is_constant else replace(mark, texts=tuple(texts[entry_id]))
