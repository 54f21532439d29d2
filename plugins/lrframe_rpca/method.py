"""`RPCAEncoder`: its phases, scores and baselines."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from lrframe import (
    Batch,
    DataModule,
    DataSpec,
    Phase,
    UnlabeledDataModule,
    UserError,
    distributed,
    spaced,
)
from lrframe_rpca import closing, fitting, losses
from lrframe_rpca.alignment import Warper
from lrframe_rpca.detector import Detector
from lrframe_rpca.network import Encoder
from lrframe_rpca.options import Options
from lrframe_rpca.pipeline import Pipeline
from lrframe_rpca.remixing import remix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIT_VALUES = 2**25
_FIT_ROWS = (64, 50_000)


class RPCAEncoder(Options):
    """Robust PCA: splits each row into a low-rank part and outliers, and scores it."""

    accepts_missing = True
    accepts_resized = False
    scored = ("score", "alarm")
    monitor = ("auroc", "max")
    control = "pca"

    def _projection(self) -> Literal["refined", "encoder", "exact"]:
        if self.projection == "auto":
            return "encoder" if self.needs_clean else "refined"
        return self.projection

    def build(self, spec: DataSpec) -> None:
        self.check_shape(spec.shape)
        separates = self.loss == "separation"
        self.pipeline = Pipeline(
            Encoder(
                self.layers, self.nonnegative, self.learn_matrices, self.adapt_dictionary, separates
            ),
            Detector(spec.shape, self.nonnegative, self.mask_smoothing if self.is_video else 1),
            Warper(spec.shape, self.warp) if self.loss == "alignment" else None,
            self._projection(),
            self.is_centered,
            separates,
            spec.indicators if self.is_centered else [],
        )
        self.warps = nn.Parameter(torch.empty(0))  # one for each row that the dictionary saw

    def fit_index(self) -> np.ndarray:
        """The numbers of the training rows that the dictionary and thresholds are fitted to."""
        fewest, most = _FIT_ROWS
        wanted = self.fit_rows or min(max(_FIT_VALUES // math.prod(self.spec.shape), fewest), most)
        return spaced(self.spec.counts["train"], wanted)  # a loaded model has no rows to ask

    def prepare(self, data: DataModule) -> None:
        rows, index, clean = data.rows["train"], self.fit_index(), None
        self.facts["loss"] = self.loss or ("clean" if "clean" in rows.extras else "unsupervised")
        self.check_known_parts(rows)
        self.pipeline.projection = self._projection()
        if self.pipeline.marks:
            self.facts["unused"] = list(self.spec.categories)
        if self.needs_clean:
            clean = torch.as_tensor(rows.extras["clean"][index], dtype=torch.float32)
        self.facts |= fitting.fit_dictionary(self, rows.tensor(index), clean)

    def phases(self) -> list[Phase]:
        steps = self.steps if self.facts["rank"] else 0
        if steps and (self.is_video or self.loss == "alignment"):
            assert isinstance(self.data, UnlabeledDataModule)
            self.data.hold(self.fit_index())
        return [
            Phase(
                "encoder", steps, self._step, schedule=lambda done: min(20 * done + 0.01, 1 - done)
            )
        ]

    def optimizer(self) -> torch.optim.Optimizer:
        network = [p for p in self.pipeline.parameters() if p.numel()]
        groups: list[dict[str, Any]] = [{"params": network}]
        if self.pipeline.warper is not None:  # a rate of 0.03 moves a warp by 0.01 pixels a step
            rate = self.learning_rate / 3 / self.pipeline.warper.half
            groups.append({"params": [self.warps], "lr": rate})
        return torch.optim.Adam(groups, self.learning_rate, (0.9, 0.99), fused=True)

    def _step(self, batch: Batch) -> dict[str, Tensor]:
        pipeline, encoder, part = self.pipeline, self.pipeline.encoder, batch["train"]
        # Thresholds are often a hundredth of the values, which half precision cannot resolve.
        with torch.autocast(self.device.type, enabled=False):
            x = pipeline.scaled(part["x"])
            clean = pipeline.scaled(part["clean"]) if self.needs_clean else None
            if pipeline.warper is not None:
                x = pipeline.warper(x, (self.warps - self.warps.mean(0))[part["id"]])
            if self.loss == "separation" and clean is not None:
                if self.remix_pitch is not None:
                    stems = distributed.gather(part["stems"], part["total"]) / pipeline.scale
                    mixed = remix(stems, self.remix_pitch, self.spec.info["power"])
                    x, clean = (rows[distributed.shard(part["total"])] for rows in mixed)
                each = losses.separation(encoder, x, clean)
            elif self.facts["loss"] in ("solver", "clean"):
                each = losses.supervised(encoder, x, clean)
            else:
                each = losses.unsupervised(encoder, x, len(self.fit_index()))
            return {"loss": distributed.mean(each) / encoder.sparsity_weight**2 / x.shape[1]}

    def finish(self) -> None:
        self.pipeline.eval().encoder.settle()
        x = self.data.rows["train"].tensor(self.fit_index())
        self.facts |= closing.calibrate(self, x.to(self.device))

    def loaded(self, changed: list[str]) -> None:
        if "mask_threshold" in changed:
            if self.mask_threshold is None:
                raise UserError("to find --model.mask_threshold from the data needs a new fit.")
            self.facts |= closing.set_mask_threshold(self)
        if "false_alarm_rate" in changed:
            self.facts |= closing.set_alarm(self)

    @torch.no_grad()
    def forward(self, x: Tensor) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            if self.update is None:
                return dict(self.pipeline(x))
            if distributed.world_size() > 1 and self.trainer.predicting:
                raise UserError("--model.update takes rows in order: use --trainer.devices 1.")
            forgetting = self.forgetting or 1 - 1 / len(self.fit_index())
            return self.pipeline.follow(
                x, forgetting, self.update_every, self.update == "recursive"
            )

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        """With labels of two kinds, how well the score finds the rarer one."""
        from sklearn.metrics import roc_auc_score

        kinds, counts = y.unique(return_counts=True)
        if len(kinds) != 2:
            return {}
        odd, alarm = y == kinds[int(counts[1] <= counts[0])], outputs["alarm"].float()
        return {
            "auroc": roc_auc_score(odd, outputs["score"]),
            "detection_rate": float(alarm[odd].mean()),
            "false_alarm_rate": float(alarm[~odd].mean()),
        }

    def measure(self, data: DataModule) -> dict[str, float]:
        return closing.measure(self, data.rows["train"])

    def baselines(self) -> dict[str, dict[str, Any]]:
        exact = {"steps": 0, "projection": "exact"}
        return {
            "pca": exact | {"robust": False, "nonnegative": False, "video": False},
            "exact": exact,
            "untrained": {"steps": 0, "projection": "encoder"},
        }

    def exported(self) -> nn.Module:
        if self.loss == "alignment":
            raise UserError(
                "a model with --model.loss alignment cannot be exported, for it searches for each "
                "image's warp. Use `lrframe predict`."
            )
        if self.update is not None:
            raise UserError(
                "an exported model cannot update its dictionary: pass --model.update null."
            )
        return self.pipeline

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        from lrframe_rpca.figures import figures

        return figures(self, data.rows["train"])
