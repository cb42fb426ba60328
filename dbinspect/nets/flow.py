"""Shapes flowing from the records, through the transform and each layer, to the loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dbinspect.formats.content import Shape
from dbinspect.nets.feed import Feed
from dbinspect.nets.layers import (
    CLASS_LOSSES,
    ONE_TO_ONE,
    SHAPERS,
    VALUE_LOSSES,
    Dims,
    Misfit,
    class_axis,
    require,
    weights_input,
)
from dbinspect.nets.net import Layer, Net

_VALUE_KEEPERS = ("Split", "Flatten", "Reshape")


@dataclass
class Step:
    """One layer. A shape is None where nothing can be said of it."""

    layer: Layer
    bottoms: list[Dims | None]
    tops: list[Dims | None]
    records: Shape | None = None  # what a data layer reads
    misfit: Misfit | None = None
    unknown: bool = False  # we do not know what this layer does

    @property
    def weights_input(self) -> int | None:
        sound = self.bottoms and self.bottoms[0] and self.tops and self.tops[0]
        return weights_input(self.layer, self.bottoms[0] or ()) if sound else None

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.layer.name,
            "type": self.layer.type,
            "line": self.layer.node.line.number,
            "records": self.records,
            "tops": dict(zip(self.layer.tops, self.tops, strict=True)),
            "known": not self.unknown,
        }


class Use(NamedTuple):
    """A layer that takes a data layer's top, with its values unchanged."""

    feed: Feed
    top: int  # 0 for a record's array, 1 for its label
    layer: Layer
    bottom: int
    classes: int | None

    @property
    def as_target(self) -> bool:
        return self.bottom == 1 and self.layer.type in (*CLASS_LOSSES, *VALUE_LOSSES[:2])

    @property
    def as_classes(self) -> bool:
        return self.bottom == 1 and self.layer.type in CLASS_LOSSES

    @property
    def as_yes_or_no(self) -> bool:
        taken = self.layer.type, self.bottom
        return taken in (("SigmoidCrossEntropyLoss", 1), ("ContrastiveLoss", 2))

    @property
    def ignore_label(self) -> int | None:
        param = "accuracy_param" if self.layer.type == "Accuracy" else "loss_param"
        label: int | None = self.layer.node.child(param).get("ignore_label")
        return label


@dataclass
class Flow:
    net: Net
    steps: list[Step] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        layers = [step.to_json() for step in self.steps]
        return {"path": self.net.node.line.file, "phase": self.net.phase, "layers": layers}


def trace(net: Net, records: Mapping[Feed, Shape | None]) -> Flow:
    """Follow the shape of each feed's records through a net."""
    flow, blobs = Flow(net), _inputs(net)
    feeds = {feed.layer: feed for feed in records}
    origins: dict[str, tuple[Feed, int]] = {}
    for layer in net.layers:
        step = Step(layer, [blobs.get(name) for name in layer.bottoms], [])
        feed = feeds.get(layer)
        step.records = records[feed] if feed else None
        try:
            _check_wiring(layer, blobs)
            step.tops = list(_fed(step, feed) if feed else _shaped(step))
        except Misfit as misfit:
            step.misfit = misfit
        step.tops = (step.tops + [None] * len(layer.tops))[: len(layer.tops)]
        flow.steps.append(step)
        blobs.update(zip(layer.tops, step.tops, strict=True))
        _follow_values(flow, feed, origins)
    return flow


def _inputs(net: Net) -> dict[str, Dims | None]:
    """The blobs that a deploy net declares with `input`."""
    sizes, names = net.node.all("input_dim"), net.node.all("input")
    shapes = [tuple(shape.all("dim")) for shape in net.node.all("input_shape")]
    shapes += [tuple(sizes[at : at + 4]) for at in range(0, len(sizes), 4)]
    return {**dict.fromkeys(names), **dict(zip(names, shapes, strict=False))}


def _check_wiring(layer: Layer, blobs: dict[str, Dims | None]) -> None:
    absent = [name for name in layer.bottoms if name not in blobs]
    blobs.update(dict.fromkeys(absent))  # so that later layers do not complain again
    require(not absent, f"no earlier layer makes {', '.join(absent)}", "Unknown bottom blob")
    for at, name in enumerate(layer.tops):
        fresh = name not in blobs or layer.bottoms[at : at + 1] == [name]
        require(fresh, f"an earlier layer also makes {name}", "produced by multiple sources")
    both = "include" in layer.node and "exclude" in layer.node
    require(not both, "it has both include and exclude", "either include rules or exclude rules")


def _fed(step: Step, feed: Feed) -> list[Dims]:
    step.unknown = not feed.stock
    if step.unknown:
        return []
    require(feed.batch_size, "batch_size is missing or 0")
    require(len(feed.layer.tops) <= 2, "it has more than two tops", "produces at most 2 top")
    if step.records is None or feed.crop_size > min(step.records[1:]):
        return []
    channels, height, width = step.records
    sizes = (feed.batch_size, channels, feed.crop_size or height, feed.crop_size or width)
    return [sizes, (feed.batch_size,)]


def _shaped(step: Step) -> list[Dims]:
    layer = step.layer
    if layer.type == "Input":
        shapes = [tuple(it.all("dim")) for it in layer.node.child("input_param").all("shape")]
        return shapes * len(layer.tops) if len(shapes) == 1 else shapes
    # A fork's field beside the stock ones, such as a pooling's `ceil_mode`, may change shapes.
    forked = any(layer.node.child(name).forked for name in layer.node.fields if name != "param")
    step.unknown = forked or not layer.stock or layer.type not in SHAPERS
    if step.unknown:
        return []
    require(layer.bottoms, "it has no bottom", "bottom blob(s) as input")
    if layer.type in ONE_TO_ONE:
        require(len(layer.bottoms) == len(layer.tops) == 1, "it takes one bottom and one top")
    bottoms = [dims for dims in step.bottoms if dims is not None]
    return SHAPERS[layer.type](layer, bottoms) if len(bottoms) == len(step.bottoms) else []


def _follow_values(flow: Flow, feed: Feed | None, origins: dict[str, tuple[Feed, int]]) -> None:
    """Note what the latest step does with data layers' tops, and which of its own carry them on."""
    step = flow.steps[-1]
    layer, classes = step.layer, _classes(step)
    taken = {at: origins[name] for at, name in enumerate(layer.bottoms) if name in origins}
    for at, name in enumerate(layer.tops):
        origins.pop(name, None)
        if feed:
            origins[name] = (feed, at)
    if layer.type in _VALUE_KEEPERS and 0 in taken:
        origins.update(dict.fromkeys(layer.tops, taken[0]))
    elif layer.type != "Silence":
        flow.uses += [Use(*origin, layer, at, classes) for at, origin in taken.items()]


def _classes(step: Step) -> int | None:
    if step.layer.type not in CLASS_LOSSES or step.misfit or step.unknown:
        return None
    scores = step.bottoms[0]
    return scores[class_axis(step.layer, scores)] if scores and all(step.bottoms) else None
