"""The options of `Ladder`, and the checks on them."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from lrframe import Method, Range, UserError, registry
from lrframe_ladder.layers import LayerSpec


class Options(Method):
    """A classifier that also learns from unlabelled rows, by denoising each of its layers.

    An option that is null is chosen from the data, and reported among the run's facts.

    Args:
        hidden: The hidden layers. Each is a width, `pool`, `mean` (over the image), or
            {conv: CHANNELS, kernel: 3, stride: 1, padding: same, valid or full}.
        encoder: A registered encoder to put below them, such as `timm:resnet18`.
        encoder_options: Such as {size: 96}, to which a published image model resizes its input.
        pretrained: Whether a published image model starts from its published weights.
        head: The layer that gives the classes. `mean` needs a channel for each class below it.
        leak: The slope of the ReLUs below zero.
        scaling: `range` maps all inputs together to 0-1; `standard` gives each feature zero mean
            and unit variance; `whiten` evens out each row's contrast, then applies ZCA.
        noise: The standard deviation of the noise in each layer (sigma).
        input_noise: That of the noise on the scaled input.
        denoising: Whether there is a decoder at all.
        denoising_weights: The weight of each level's denoising cost (lambda): input, encoder if
            any, hidden layers, classes. The decoder ends at the lowest that is not 0. One value
            is the top's alone: the Gamma model.
        teacher_targets: Whether the clean values to denoise towards come from the model as it
            predicts, without gradient. That saves a third of a step.
        combinator: `gaussian`, `vanilla`, `mlp`, `amlp`, or any in `lrframe.combinators`.
        combinator_options: Such as {hidden: [4], spread: 0.025} for `mlp` and `amlp`.
        tied: Whether the decoder uses the encoder's weights, transposed.
        even_classes: Whether the unlabelled rows hold the classes in about equal numbers.
        augment: How strongly the noisy passes shift, turn, bend and patch images; 0 for not.
        flip: Whether they also mirror images left to right.
        neighbors: The noisy pass swaps an unlabelled row for one of this many nearest rows.
        pseudo_label_weight: The weight on the noisy pass agreeing with a sure clean pass.
        pseudo_label_threshold: The probability from which the clean pass counts as sure.
        averaging: The part of the run over which weights are averaged for prediction; 0 for none.
        start_from: An earlier Ladder's model.ckpt, whose weights and scaling to start from.
        learning_rate: Adam's learning rate. A pretrained encoder learns at a fiftieth of it.
        decay_fraction: The last part of the run, over which the learning rate falls to 0.
        steps: The length of the run, unless --trainer.max_steps is given.
    """

    ranges: ClassVar = {
        Range(at_least=0): (
            *("noise", "input_noise", "augment", "neighbors", "denoising_weights"),
            *("pseudo_label_weight", "learning_rate", "steps"),
        ),
        Range(0, at_most=1): ("leak", "pseudo_label_threshold", "averaging", "decay_fraction"),
    }

    def __init__(
        self,
        hidden: Sequence[LayerSpec] | None = None,
        encoder: str | None = None,
        encoder_options: dict[str, Any] | None = None,
        pretrained: bool = True,
        head: Literal["dense", "mean"] = "dense",
        leak: float = 0.0,
        scaling: Literal["range", "standard", "whiten"] | None = None,
        noise: float | None = None,
        input_noise: float | None = None,
        denoising: bool = True,
        denoising_weights: Sequence[float] | None = None,
        teacher_targets: bool | None = None,
        combinator: str = "gaussian",
        combinator_options: dict[str, Any] | None = None,
        tied: bool = False,
        even_classes: bool = False,
        augment: float | None = None,
        flip: bool = False,
        neighbors: int | None = None,
        pseudo_label_weight: float | None = None,
        pseudo_label_threshold: float = 0.95,
        averaging: float = 0.02,
        start_from: str | None = None,
        learning_rate: float = 0.002,
        decay_fraction: float = 1 / 3,
        steps: int | None = None,
    ) -> None:
        super().__init__()
        self.hidden = hidden
        self.encoder = encoder
        self.encoder_options = encoder_options
        self.pretrained = pretrained
        self.head = head
        self.leak = leak
        self.scaling = scaling
        self.noise = noise
        self.input_noise = input_noise
        self.denoising = denoising
        self.denoising_weights = denoising_weights
        self.teacher_targets = teacher_targets
        self.combinator = combinator
        self.combinator_options = combinator_options
        self.tied = tied
        self.even_classes = even_classes
        self.augment = augment
        self.flip = flip
        self.neighbors = neighbors
        self.pseudo_label_weight = pseudo_label_weight
        self.pseudo_label_threshold = pseudo_label_threshold
        self.averaging = averaging
        self.start_from = start_from
        self.learning_rate = learning_rate
        self.decay_fraction = decay_fraction
        self.steps = steps  # type: ignore[assignment]

    def chosen(self, name: str) -> Any:
        """An option's value or, if it is null, what was chosen from the data."""
        return self.facts[name] if (value := getattr(self, name)) is None else value

    def check_options(self) -> None:
        super().check_options()
        registry.require("combinators", self.combinator)
        if self.encoder:
            registry.require("encoders", self.encoder.partition(":")[0])

    def check_against_data(self) -> None:
        if (self.chosen("augment") or self.flip) and len(self.spec.shape) not in (2, 3):
            raise UserError(
                f"--model.augment and flip take images, not rows of shape {self.spec.shape}. "
                "--data.shape folds flat rows into images."
            )
        if not self.spec.classes and self.chosen("scaling") == "whiten":
            raise UserError("--model.scaling whiten cannot be undone, as denoised inputs need.")
