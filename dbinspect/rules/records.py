"""Records that cannot be read as they were meant."""

from __future__ import annotations

import numpy as np

from dbinspect.rules import fixes
from dbinspect.rules.base import ON_READ, Verdict, Verdicts, count_of, rule
from dbinspect.rules.probes.flags import REFUSED_FILES
from dbinspect.rules.subject import Subject
from dbinspect.text import counted

_NO_CHANNELS = "aborts: Check failed: ... datum_channels"
_NONE_SOUND = "Write the store again: no record in it is sound."


def _verdict(subject: Subject, flag: str, what: str, cause: str, caffe: str, fix: str) -> Verdict:
    """`what` follows `2 records`; the first one's particulars are added."""
    rows, remark = subject.records[flag], subject.records.remarks[flag]
    count = count_of(rows)
    particulars = f"{'; in the first,' if count > 1 else ':'} {remark}" if remark else ""
    caffe = caffe if subject.format == "datum" else ""
    return Verdict(f"{counted(count, 'record')} {what}{particulars}", fix, cause, caffe, rows)


def _drop(subject: Subject, flag: str) -> str:
    if subject.records[flag].all():
        return _NONE_SOUND
    return fixes.drop(subject, flag)


@rule("record-unparsable", "error", ON_READ)
def record_unparsable(subject: Subject) -> Verdicts:
    """A value is empty, cut or garbled. The finding names the byte where it breaks."""
    if subject.format == "bytes" and subject.survey.tally.value_sizes.max == 0:
        yield Verdict(
            "every value is empty",
            rows=np.ones(subject.count, bool),
            cause="the writer serialised a Datum that it had not filled",
            caffe=f"reads an empty Datum, and {_NO_CHANNELS}",
            fix=_NONE_SOUND,
        )
    elif "record-unparsable" in subject.records:
        yield _verdict(
            subject,
            "record-unparsable",
            "cannot be parsed",
            cause="the value was cut or changed on its way, as by text mode or str(); "
            "`dbinspect dump --decode` shows its bytes",
            caffe="ignores the failure, then aborts on the shape or trains on what it did read",
            fix=_drop(subject, "record-unparsable"),
        )


@rule("record-format", "error", ON_READ)
def record_format(subject: Subject) -> Verdicts:
    """Records are not what the reader expects.

    This is a value of another kind among them, such as a count; a fork's float or repeated label,
    unless a fork's data layer reads it; a 16-bit image; or another format for a `Data` layer.
    A store in no known format is a note, since only its files and keys can be checked.
    """
    if mismatch := _format_mismatch(subject):
        yield mismatch
        return
    if "record-format" in subject.records:
        yield _verdict(
            subject,
            "record-format",
            f"cannot be read as {subject.db.format.title}",
            cause="the writer put something else among the records",
            caffe=f"reads an empty Datum, and {_NO_CHANNELS}",
            fix=_drop(subject, "record-format"),
        )
    stock = all(feed.stock for feed in subject.feeds)
    reads_label = not subject.feeds or any(len(feed.layer.tops) > 1 for feed in subject.feeds)
    if "fork-label" in subject.records and stock and reads_label:
        yield _fork_labels(subject)
    forced = subject.feeds and all(feed.forced_channels for feed in subject.feeds)
    if "deep" in subject.records and stock and not forced:
        yield _verdict(
            subject,
            "deep",
            "cannot be decoded to 8 bits a pixel",
            cause="16-bit image files were stored as they were",
            caffe="aborts: Image data type must be unsigned byte",
            fix="Store them as float_data, or set force_gray or force_color, which keep 8 bits.",
        )


def _format_mismatch(subject: Subject) -> Verdict | None:
    wanted = {"Data": "datum", "AnnotatedData": "ssd"}
    title, filled = subject.db.format.title, subject.survey.tally.value_sizes.max > 0
    for feed in subject.feeds:
        if filled and wanted.get(feed.layer.type, subject.format) != subject.format:
            fix = 'Use SSD\'s Caffe, with type: "AnnotatedData".'
            return Verdict(
                f"the records are {title}, which the {feed.layer.type} layer at "
                f"{feed.layer.node.line} does not read",
                count=subject.count,
                caffe=f"reads an empty Datum, and {_NO_CHANNELS}" * feed.layer.stock,
                fix=fix if subject.format == "ssd" else "Give the net a store in its own format.",
            )
    if subject.format == "bytes" and filled:
        return Verdict(
            "the values are in no known record format, so their contents were not checked",
            count=subject.count,
            caffe="cannot read them with a Data layer",
            fix="If they are meant to be Datums, check with --record-format datum.",
            severity="note",
        )
    return None


def _fork_labels(subject: Subject) -> Verdict:
    declared = subject.records.remarks["fork-label"]
    reads = {
        "repeated int32 label": "keeps only the last label of each record",
        "multi_label": "takes the last label for the `encoded` flag",
        "float label =": "skips the field, and reads every label as 0",
    }
    return _verdict(
        subject,
        "fork-label",
        "cannot give stock Caffe the label",
        cause="the store was written for a fork that changed Datum",
        caffe=next((it for name, it in reads.items() if name in declared), "skips these labels"),
        fix="Train with that fork, and --ignore record-format; or keep the labels in a second "
        "store, as float_data.",
    )


@rule("data-size", "error", ON_READ)
def data_size(subject: Subject) -> Verdicts:
    """A record's data is not as long as its shape says.

    Eight, four or two bytes an element mean that a wider type went through `tobytes()`; the type
    is judged from the values.
    """
    if "data-size" not in subject.records:
        return
    kinds = set(subject.records.misfits)
    if len(kinds) > 1:  # zeros look the same in any type of their width
        kinds -= {f"zeros{kind[-2:]}" for kind in kinds if not kind.startswith("zeros")}
    kind = kinds.pop().replace("zeros", "float") if len(kinds) == 1 else ""
    causes = {
        "": "the shape fields are wrong, or the data was cut",
        "image": "an image file was stored without setting `encoded`",
        "colour": "colour pixels were stored with `channels` set to 1",
    }
    cause, fix = causes.get(kind), _drop(subject, "data-size")
    if cause is None:
        cause = f"{int(kind[-2:]) // 8} bytes an element: {kind} values went through tobytes(), "
        cause += "but `data` holds uint8"
        if not _are_odd_ones_out(subject):
            fix = fixes.convert(subject, "retyped", "--dtype", kind)
    caffe = "never checks the length: it takes the bytes for pixels, even past their end"
    yield _verdict(subject, "data-size", "with data of the wrong length", cause, caffe, fix)


def _are_odd_ones_out(subject: Subject) -> bool:
    """Whether the records of a wrong length are few, and would not suit the rest in shape."""
    few = 2 * count_of(subject.records["data-size"]) <= subject.count
    return few and not subject.summary.shapes.keys() <= subject.shapes.keys()


@rule("image-undecodable", "error", ON_READ)
def image_undecodable(subject: Subject) -> Verdicts:
    """An image file does not decode to its last pixel. Every one is really decoded.

    As in Caffe, a PNG must also pass its checksums, and a Datum cannot hold a GIF, a WebP or a
    JPEG 2000.
    """
    if "image-undecodable" not in subject.records:
        return
    remark = subject.records.remarks["image-undecodable"]
    cause = "the file was cut or corrupt; convert_imageset stores such files without a word"
    caffe = "aborts: Could not decode datum"
    fix = _drop(subject, "image-undecodable")
    if remark.startswith("not an image"):
        cause = "raw pixels, or something else, were stored as an image file"
    elif remark in REFUSED_FILES.values():
        cause, caffe = "the file was stored as it was, perhaps under the name of a JPEG", "aborts"
        if "image-undecodable" not in subject.summary.problems:  # every file can be converted
            fix = fixes.convert(subject, "png", "--encode-type", "png")
    elif "JPEG" in remark:
        caffe += ", or trains on a partly grey image"
    yield _verdict(subject, "image-undecodable", "cannot be decoded", cause, caffe, fix)


@rule("float-nonfinite", "error", ON_READ)
def float_nonfinite(subject: Subject) -> Verdicts:
    """A record holds NaN or infinity. The finding names the element."""
    if offence := subject.summary.problems.get("float-nonfinite"):
        yield Verdict(
            f"{counted(offence.count, 'record')} with NaN or infinity"
            f"{'; in the first,' if offence.count > 1 else ':'} {offence.message}",
            rows=subject.records["float-nonfinite"],
            cause="a missing value, or a division by a deviation of 0",
            caffe="trains on, and the NaN spreads to the weights",
            fix=_drop(subject, "float-nonfinite"),
        )
