"""Time the browser on a large store, and watch its memory while scrolling (Linux).

python -m benchmarks.browser DB
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

import dbinspect

PROGRAM = [sys.executable, "-m", "dbinspect"]
LAPTOP = {"width": 1366, "height": 768}

# In every page: the wall-clock time of the frame after which the card at `position` is on
# screen (`first`), and no card there is a placeholder (`full`).
WATCH = """
window.shown = async (position) => {
  const frame = () => new Promise(requestAnimationFrame);
  const now = () => (performance.timeOrigin + performance.now()) / 1000;
  const onScreen = () => [...document.querySelectorAll("#grid .card")].filter((card) => {
    const { top, bottom } = card.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  const drawn = (card) => card.href && (card.querySelector("img")?.complete ?? true);
  const wanted = (card) => drawn(card) && card.hash.endsWith(`position=${position}`);
  while (!onScreen().some(wanted)) await frame();
  const first = now();
  while (!onScreen().every(drawn)) await frame();
  return { first, full: now(), opened: performance.timeOrigin / 1000 };
};
window.firstPage = shown(0);
"""
JUMP = """async (position) => {
  const started = (performance.timeOrigin + performance.now()) / 1000;
  const box = Object.assign(document.getElementById("jump"), { value: `#${position}` });
  box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  return (await shown(position)).full - started;
}"""
SCROLL = """async (screens) => {
  const grid = document.getElementById("grid");
  for (let screen = 1; screen <= screens; screen++) {
    if (screen % 10) grid.scrollTop += grid.clientHeight;
    else grid.scrollTop = Math.random() * grid.scrollHeight;
    do await new Promise(requestAnimationFrame);
    while (grid.querySelector("span.card"));
  }
}"""


@contextmanager
def session(browser: Browser, db: str) -> Iterator[tuple[Page, int, float]]:
    """A page of a new server, the server's process number, and the time at which it was run."""
    with browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        page.add_init_script(WATCH)
        time.sleep(1)  # the new tab's own start is not the server's
        launched = time.time()
        command = [*PROGRAM, "serve", db, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                page.goto(server.stdout.readline().decode().strip(), wait_until="commit")
                yield page, server.pid, launched
            finally:
                server.terminate()


def timings(browser: Browser, db: str, middle: int) -> dict[str, float]:
    started = time.perf_counter()
    subprocess.run([*PROGRAM, "stat", "--quick", db], capture_output=True, check=True)
    quick = time.perf_counter() - started
    with session(browser, db) as (page, _, launched):
        times = page.evaluate("firstPage")
        jump = page.evaluate(JUMP, middle)
        time.sleep(0.5)
        later = page.evaluate(JUMP, middle + middle // 2)
    return {
        "stat --quick": quick,
        "command to first thumbnails": times["first"] - launched,
        "command to a full screen": times["full"] - launched,
        "first page, from opening its address": times["full"] - times["opened"],
        "jump to the middle, straight after": jump,
        "another jump, during the scan": later,
    }


def anonymous_mb(pid: int) -> float:
    """Memory of a process's own; the mapped store also counts towards RSS, but is only cache."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1000


def growth(browser: Browser, db: str, screens: int) -> None:
    with session(browser, db) as (page, server, launched):
        page.evaluate("firstPage")
        page.locator("select[name=shape]:enabled").wait_for()
        page.locator("#progress").wait_for(state="hidden", timeout=600_000)
        print(f"\nscan ended {time.time() - launched:.1f} s after the command\n")
        tools = page.context.new_cdp_session(page)
        # Not the tab's whole process: Playwright has that keep a copy of every response.
        print("screens  server MB  page heap MB  DOM nodes")
        for step in range(1, 6):
            page.evaluate(SCROLL, screens // 5)
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
            nodes = tools.send("Memory.getDOMCounters")["nodes"]
            print(
                f"{step * (screens // 5):7}  {anonymous_mb(server):9.1f}  {heap:12.1f}  {nodes:9}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("db", metavar="DB")
    parser.add_argument("--runs", type=int, default=5, help="of each timing; the median is shown")
    parser.add_argument("--screens", type=int, default=1000, help="to scroll through")
    args = parser.parse_args()
    with dbinspect.open(args.db) as db:
        middle = len(db) // 2
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = defaultdict(list)
        for _ in range(args.runs):
            for name, seconds in timings(browser, args.db, middle).items():
                runs[name].append(seconds)
        quick = statistics.median(runs["stat --quick"])
        for name, seconds in runs.items():
            median = statistics.median(seconds)
            print(f"{name:<40} {median:6.3f} s  {median / quick:4.1f} x stat --quick")
        if args.screens:
            growth(browser, args.db, args.screens)


if __name__ == "__main__":
    main()
