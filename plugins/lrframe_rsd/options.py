"""The options of `RSDAdapter`, and the checks on them."""

from typing import Any, ClassVar, Literal

from lrframe import Method, Range, registry
from lrframe_rsd.network import Domain


class Options(Method):
    """A regressor that learns from a labelled source domain and serves an unlabelled target.

    Args:
        encoder: `mlp`, `cnn1d`, `cnn`, `timm:NAME`, `torchvision:NAME` or any registered encoder.
            `auto` takes the first for vectors, the second for windows and the third for images.
        encoder_options: Such as {widths: [64, 64]}, or {size: 96} for a published image model.
        pretrained: Whether a published image model starts from its published weights. It then
            learns at a tenth of the rate, without weight decay.
        adapt: `auto` adapts only if the target lies outside the source's support, because
            adapting erases a real change in the labels. `never` uses no target row at all.
        statistics: Whether input scaling and batch norm use each domain's own statistics.
        alignment: The loss between the two domains' features: `rsd`, `dare_gram`, `mmd`, any
            registered alignment, or null.
        alignment_weight: The factor on that loss (t1). By default the alignment's own, or a tenth
            of it for vectors, where scaling each column by domain does most of the work.
        alignment_options: For `rsd`, {mismatch: the penalty's weight (t2), rank: the most
            directions to compare}; for `dare_gram`, {share, scale}.
        loss: The error to minimise on standardised labels.
        noise: The standard deviation of noise on the scaled inputs in training. It keeps the
            network off faint detail, which is where instruments differ most.
        jitter: For images, the strength of random channel gains and blotches in training. Use 1
            if the labels do not depend on colour or shading.
        domain: Which domain the rows to predict come from.
        learning_rate: AdamW's learning rate. It falls to 0 over the second half of the run.
        weight_decay: AdamW's weight decay.
        steps: The length of the run, unless --trainer.max_steps is given.
    """

    ranges: ClassVar = {
        Range(at_least=0): (
            *("alignment_weight", "noise", "jitter", "learning_rate", "weight_decay", "steps"),
        )
    }
    adjustable = ("domain",)

    def __init__(
        self,
        encoder: str = "auto",
        encoder_options: dict[str, Any] | None = None,
        pretrained: bool = True,
        adapt: Literal["auto", "always", "never"] = "auto",
        statistics: Literal["per_domain", "shared"] = "per_domain",
        alignment: str | None = "rsd",
        alignment_weight: float | None = None,
        alignment_options: dict[str, Any] | None = None,
        loss: Literal["absolute", "squared"] = "absolute",
        noise: float = 0.1,
        jitter: float = 0.0,
        domain: Domain = "target",
        learning_rate: float = 0.005,
        weight_decay: float = 2.0,
        steps: int = 2000,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.encoder_options = encoder_options
        self.pretrained = pretrained
        self.adapt = adapt
        self.statistics = statistics
        self.alignment = alignment
        self.alignment_weight = alignment_weight
        self.alignment_options = alignment_options
        self.loss = loss
        self.noise = noise
        self.jitter = jitter
        self.domain = domain
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.steps = steps

    def check_options(self) -> None:
        super().check_options()
        if self.alignment is not None:
            registry.require("alignments", self.alignment)
        if self.encoder != "auto":
            registry.require("encoders", self.encoder.partition(":")[0])
