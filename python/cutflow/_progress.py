"""Shows how far a run is: as bars in a notebook, and as one line on a terminal."""

from __future__ import annotations

import html
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Union

# A run that ends sooner shows nothing.
PAUSE_SECONDS = 0.25
MAX_BARS = 8


@dataclass
class Progress:
    """How far a run is."""

    done: int = 0
    stages: int = 0
    # The share that is done of each running stage.
    running: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        running = "".join(f", {name} {share:.0%}" for name, share in self.running.items())
        return f"{self.done} of {self.stages} stages{running}"

    def _repr_html_(self) -> str:
        bars = [(f"{self.done} of {self.stages} stages", self.done / max(self.stages, 1))]
        bars += list(self.running.items())[:MAX_BARS]
        return "<br>".join(f'<progress value="{share:.3f}"></progress> {html.escape(name)}' for name, share in bars)


Shown = Union[bool, Callable[[Progress], object]]


def notebook_display() -> Any:
    """IPython's module, if this is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.modules.get("IPython.display") if hasattr(shell, "kernel") else None


class Listener:
    """Follows the program's events. A function is told of each, and a screen is redrawn now and then."""

    def __init__(self, shown: Shown) -> None:
        self.shown = shown
        self.progress = Progress()
        self.sizes: dict[str, int] = {}
        self.display = notebook_display()
        self.handle: Any = None
        self.has_line = False
        self.ended = threading.Event()
        self.painter: threading.Thread | None = None

    def __enter__(self) -> Listener:  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.ended.set()
        if self.painter:
            self.painter.join()
        if self.handle:
            self.handle.update({"text/plain": ""}, raw=True)
        if self.has_line:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def hear(self, event: str, value: Any) -> None:
        # The painter's thread reads it, so it is replaced and never changed.
        now = replace(self.progress, running=dict(self.progress.running))
        if event == "pending":
            now = Progress(stages=value)
        elif event == "started":
            name, size = value
            now.running[name] = 0.0
            self.sizes[name] = size
        elif event == "advanced" and value[0] in now.running:
            name, size = value
            now.running[name] += size / max(self.sizes[name], 1)
        elif event == "ended":
            name, now.done = value
            now.running.pop(name, None)
        else:
            if event == "said" and self.shown:
                print("\r\x1b[K" * self.has_line + value, file=sys.stderr)
            return
        self.progress = now
        if callable(self.shown):
            self.shown(now)
        elif self.shown and self.painter is None and (self.display or (sys.stderr and sys.stderr.isatty())):
            self.painter = threading.Thread(target=self.paint, daemon=True)
            self.painter.start()

    def paint(self) -> None:
        painted = None
        while not self.ended.wait(PAUSE_SECONDS):
            if painted is self.progress:
                continue
            painted = self.progress
            if self.handle:
                self.handle.update(painted)
            elif self.display:
                self.handle = self.display.display(painted, display_id=True)
            else:
                self.has_line = True
                line = str(painted)[: shutil.get_terminal_size().columns - 1]
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
