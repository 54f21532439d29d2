"""Stages of training inside one `Trainer.fit`, and how a run's steps are shared among them."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from torch import Tensor
from torch.optim import Optimizer

from lrframe.data.loaders import Batch


@dataclass(frozen=True)
class Phase:
    """One stage of training.

    Args:
        name: Shown in the progress bar.
        steps: Its length. `--trainer.max_steps` scales all phases in proportion.
        step: Takes a batch and gives scalars: `loss`, which is minimised, and terms to log.
        optimizer: Makes the phase's optimiser. By default the method's `optimizer`.
        schedule: Maps progress through the phase, from 0 to 1, to a factor on the learning rate.
        enter: Runs once before the phase, even if it gets no step. It may change the values of
            parameters, but not their shapes.
        batch_size: Rows in a global batch, in place of the data module's.
    """

    name: str
    steps: int = 0
    step: Callable[[Batch], dict[str, Tensor]] | None = None
    optimizer: Callable[[], Optimizer] | None = None
    schedule: Callable[[float], float] | None = None
    enter: Callable[[], None] | None = None
    batch_size: int | None = None


class Plan:
    """The phases laid out over `steps` steps (by default, their own lengths)."""

    def __init__(self, phases: Sequence[Phase], steps: int | None = None) -> None:
        self.phases = list(phases) or [Phase("train")]
        ends = list(accumulate(phase.steps for phase in self.phases))
        natural = ends[-1]
        self.steps = natural if steps is None or natural == 0 else steps
        self.ends = [end * self.steps // max(natural, 1) for end in ends]

    def index_at(self, step: int, entered: int) -> int:
        """The phase of a step. A lengthened run never goes back from the phase it `entered`."""
        return min(max(bisect_right(self.ends, step), entered), len(self.phases) - 1)

    def progress(self, index: int, step: int) -> float:
        """How far through phase `index` a step is, from 0 up to 1."""
        start = self.ends[index - 1] if index else 0
        return max(step - start, 0) / max(self.ends[index] - start, 1)
