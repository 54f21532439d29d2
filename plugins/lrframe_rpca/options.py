"""The options of `RPCAEncoder`, what they mean for the data at hand, and the checks on them."""

from typing import ClassVar, Literal

from lrframe import Method, Range, Rows, UserError


class Options(Method):
    """Robust PCA: splits each row into a low-rank part and outliers, and scores it.

    Args:
        rank: The most atoms that the dictionary may have (q). By default, from the data.
        rank_weight: The weight on the low-rank part (lambda*). By default, from the data.
        sparsity_weight: The weight on the outliers (lambda). By default, the noise level. Both
            are in the input's units, or in robust standard deviations if columns are scaled.
        mask_threshold: How far from the low-rank part an outlier lies, in the input's units.
            By default, further than noise reaches.
        false_alarm_rate: The share of normal rows whose score raises the alarm.
        healthy: The training rows hold no fault, so all of them count as normal for the alarm.
        scale_columns: Centre and scale each column robustly. By default, for rows that are plain
            vectors, and not for pictures, sound or the non-negative variant.
        nonnegative: Keep both parts at or above 0, as suits spectra.
        robust: False gives ordinary PCA of the same rank, as a baseline.
        video: Rows are a fixed camera's frames in order. By default, true for the video reader.
        min_contrast: In video, the least default mask threshold, over the scene's contrast.
        mask_smoothing: In video, the odd side of the window that tidies masks; 1 for none.
        fit_rows: Evenly spaced rows to fit the dictionary to. By default, up to 128 MB of them.
        max_iterations: The batch solver's limit.
        layers: Solver steps in the encoder (T).
        loss: `unsupervised` minimises the objective; `solver` imitates the exact solver; `clean`
            learns from known low-rank parts; `separation` learns both parts freely from those;
            `alignment` minimises the objective over a warp for each image too. By default,
            `clean` if the data has known parts, and else `unsupervised`.
        adapt_dictionary: Train the dictionary (U) with the encoder.
        learn_matrices: Give each layer its own H and W, not only its own thresholds and steps.
        remix_pitch: For separation, train on new pairs of music and voice, the voice moved in pitch
            by up to this share. By default, on the mixtures as they are.
        warp: The family of warps for alignment.
        max_coordinates: Estimate codes from a random subset of this many values in each row.
        projection: `encoder` uses it alone and `exact` the solver alone. `auto` lets the solver
            finish the rows that the encoder leaves short, unless it learnt from known parts.
        update: Go on learning the dictionary while predicting: `closed_form` solves for it, and
            `recursive` improves it an atom at a time. By default, only score.
        forgetting: The weight of the past after each row (g). By default, 1 - 1/fit_rows.
        update_every: Rows between updates of the dictionary.
        learning_rate: Adam's learning rate, which falls to 0 over the run.
        steps: The length of the encoder's training, unless --trainer.max_steps is given.
    """

    ranges: ClassVar = {
        Range(at_least=0): (
            *("sparsity_weight", "mask_threshold", "min_contrast", "remix_pitch"),
            *("learning_rate", "steps"),
        ),
        Range(at_least=1): ("rank", "layers", "max_iterations", "update_every"),
        Range(at_least=2): ("fit_rows",),
        Range(at_least=64): ("max_coordinates",),
        Range(above=0): ("rank_weight",),
        Range(above=0, below=1): ("false_alarm_rate",),
        Range(above=0, at_most=1): ("forgetting",),
    }
    adjustable = (
        *("mask_threshold", "false_alarm_rate", "mask_smoothing", "projection"),
        *("update", "forgetting", "update_every"),
    )

    def __init__(
        self,
        rank: int | None = None,
        rank_weight: float | None = None,
        sparsity_weight: float | None = None,
        mask_threshold: float | None = None,
        false_alarm_rate: float = 0.01,
        healthy: bool = False,
        scale_columns: bool | None = None,
        nonnegative: bool = False,
        robust: bool = True,
        video: bool | None = None,
        min_contrast: float = 0.4,
        mask_smoothing: int = 5,
        fit_rows: int | None = None,
        max_iterations: int = 500,
        layers: int = 3,
        loss: Literal["unsupervised", "solver", "clean", "separation", "alignment"] | None = None,
        adapt_dictionary: bool = False,
        learn_matrices: bool = False,
        remix_pitch: float | None = None,
        warp: Literal["translation", "similarity", "affine"] = "similarity",
        max_coordinates: int | None = None,
        projection: Literal["auto", "encoder", "exact"] = "auto",
        update: Literal["closed_form", "recursive"] | None = None,
        forgetting: float | None = None,
        update_every: int = 1,
        learning_rate: float = 0.03,
        steps: int = 300,
    ) -> None:
        super().__init__()
        self.rank = rank
        self.rank_weight = rank_weight
        self.sparsity_weight = sparsity_weight
        self.mask_threshold = mask_threshold
        self.false_alarm_rate = false_alarm_rate
        self.healthy = healthy
        self.scale_columns = scale_columns
        self.nonnegative = nonnegative
        self.robust = robust
        self.video = video
        self.min_contrast = min_contrast
        self.mask_smoothing = mask_smoothing
        self.fit_rows = fit_rows
        self.max_iterations = max_iterations
        self.layers = layers
        self.loss = loss
        self.adapt_dictionary = adapt_dictionary
        self.learn_matrices = learn_matrices
        self.remix_pitch = remix_pitch
        self.warp = warp
        self.max_coordinates = max_coordinates
        self.projection = projection
        self.update = update
        self.forgetting = forgetting
        self.update_every = update_every
        self.learning_rate = learning_rate
        self.steps = steps

    @property
    def is_video(self) -> bool:
        return self.spec.info.get("kind") == "video" if self.video is None else self.video

    @property
    def is_centered(self) -> bool:
        plain = len(self.spec.shape) == 1 and self.spec.info.get("kind") != "sound"
        return plain and not self.nonnegative if self.scale_columns is None else self.scale_columns

    @property
    def needs_clean(self) -> bool:
        return self.facts.get("loss") in ("clean", "separation")

    def check_options(self) -> None:
        super().check_options()
        separates = self.loss == "separation"
        _require(self.mask_smoothing in range(1, 100, 2), "mask_smoothing must be odd, up to 99")
        _require(separates or self.remix_pitch is None, "remix_pitch needs --model.loss separation")
        _require(
            not (separates and self.max_coordinates),
            "max_coordinates cannot be used with --model.loss separation",
        )
        _require(self.robust or not self.nonnegative, "robust false has no nonnegative variant")

    def check_shape(self, shape: tuple[int, ...]) -> None:
        pictures, vectors = len(shape) in (2, 3) and min(shape[:2]) > 1, len(shape) == 1
        needs_pictures = f"needs rows that are pictures, not of shape {shape}"
        _require(pictures or not self.is_video, f"video {needs_pictures}")
        _require(pictures or self.loss != "alignment", f"loss alignment {needs_pictures}")
        _require(vectors or self.remix_pitch is None, "remix_pitch needs spectra as rows")
        _require(
            not self.is_centered or (vectors and not self.nonnegative and self.remix_pitch is None),
            "scale_columns is for vectors, without nonnegative or remix_pitch",
        )

    def check_known_parts(self, rows: Rows) -> None:
        """Known low-rank parts must be there if the loss needs them, and must not go unused."""
        given = "clean" in rows.extras
        if given and not self.needs_clean and self.steps:
            raise UserError(
                f"--model.loss {self.loss} does not use --data.clean. Drop one of them."
            )
        if self.needs_clean and not given:
            remedy = (
                "stereo files with the music on the left and the voice on the right. To split an "
                "ordinary song without them, use --config rpca/song"
                if self.spec.info.get("kind") == "sound"
                else "--data.clean"
            )
            raise UserError(f"--model.loss {self.loss} needs known low-rank parts: give {remedy}.")
        if self.remix_pitch is not None and "stems" not in rows.extras:
            raise UserError("--model.remix_pitch needs sound that is read with the option `stems`.")


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise UserError(f"--model.{rule}.")
