"""Progress bars. They stay hidden until the command line turns them on."""

from typing import Any

shown = False


def bar(total: int | None, label: str, unit: str, done: int = 0) -> Any:
    """A tqdm bar on standard error, drawn only on a terminal and only once the work has lasted a second."""
    from tqdm import tqdm

    return tqdm(total=total, initial=done, desc=label, unit=unit, disable=None if shown else True, delay=1, leave=False)
