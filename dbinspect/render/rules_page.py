"""The manual's page on `check`, made from the rules' own names, severities and docstrings."""

from dbinspect.rules.base import Rule
from dbinspect.rules.catalogue import FAMILIES

_INTRODUCTION = """\
# Rules

`dbinspect check` reads every record once, and judges what it measured by the rules below.
`python -m docs.generate` writes this page from the rules themselves.

| Severity | Meaning | Exit code |
|---|---|---|
| error | Caffe aborts, or trains on wrong data. | 1 |
| warning | Very likely a mistake. | 0, or 1 with `--strict` |
| note | Worth knowing. | 0 |

A finding gives the count, the first keys, the likely cause, what Caffe will do, and a fix. A fix
that is a command writes a new store and leaves the old one as it is. `--ignore RULE` leaves a rule
out. `--offenders RULE` prints every key at fault, as `convert --exclude-keys` reads them; where
several stores break the rule, it prints those of the first.

With a selection, or past damage, the rules about what a whole set lacks are not applied.

## With a net

`check DB --net NET` puts the database in place of the net's sources. `check NET`, or a solver,
follows the net's own sources and mean files in both phases, and compares the test store with the
training store. Paths count from the current folder or `--root`, as they do for Caffe. A prototxt
never states the shape of its data, so `check` shows it flowing from the records:

```console
$ dbinspect check samples/lenet.prototxt
samples/lenet.prototxt, in TRAIN and TEST
  digits  Data             records 1x28x28 -> data 20x1x28x28, label 20
  conv1   Convolution      conv1 20x8x24x24
...
no findings
```

In Python:

```python
>>> import dbinspect
>>> checkup = dbinspect.check("samples/digits_lmdb", against="samples/digits_leveldb")
>>> [(finding.rule, finding.count) for finding in checkup.findings]
[('split-leak', 200)]
>>> next(checkup.offenders("split-leak"))
b'00000000'

```"""


def rules_page() -> str:
    lines = [_INTRODUCTION]
    for description, rules in FAMILIES.items():
        title, *remarks = _paragraphs(description)
        lines += ["", f"## {title.removesuffix('.')}", "", *(f"{it}\n" for it in remarks)]
        lines += ["| Rule | Severity | What it finds |", "|---|---|---|", *map(_row, rules)]
    return "\n".join(lines) + "\n"


def _row(rule: Rule) -> str:
    return f"| `{rule.name}` | {rule.severity} | {' '.join(_paragraphs(rule.description))} |"


def _paragraphs(docstring: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in docstring.split("\n\n")]
