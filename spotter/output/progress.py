"""Progress bars on standard error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import Progress, TaskID


@dataclass(frozen=True)
class ProgressBar:
    progress: Progress
    task: TaskID

    def set_completed(self, completed: float) -> None:
        self.progress.update(self.task, completed=completed)

    def print_message(self, message: str) -> None:
        self.progress.console.print(message, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def create_progress_bar(description: str, total: float) -> Iterator[ProgressBar]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        yield ProgressBar(progress, progress.add_task(description, total=total))


def iter_with_progress[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    with create_progress_bar(description, len(items)) as bar:
        for completed_count, item in enumerate(items, 1):
            yield item
            bar.set_completed(completed_count)
