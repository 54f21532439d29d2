"""`lrframe fit` for a plain LightningModule: a run folder around Lightning's own loop."""

from typing import Any, ClassVar

from lightning.pytorch import LightningDataModule

from lrframe import checkpoint
from lrframe.cli.base import blaming_options
from lrframe.cli.fit import Fit
from lrframe.data.base import DataModule
from lrframe.errors import UserError
from lrframe.run.identity import data_identity
from lrframe.run.summary import describe_data


class PlainFit(Fit):
    takes_plain = True
    usual_trainer: ClassVar[dict[str, Any]] = {"devices": 1}

    def before_instantiate_classes(self) -> None:
        for name in ("baseline", "save_outputs", "wandb_model"):
            if self.config[name]:
                raise UserError(f"--{name} needs a subclass of lrframe.Method.")
        super().before_instantiate_classes()

    def run(self) -> None:
        data, folder = self.datamodule, self.folder()
        if isinstance(data, DataModule):
            data.setup("fit")
        identity, settings = self._identity(), self._settings()
        folder.check(identity)
        resume = folder.last if folder.last.is_file() else None
        step = checkpoint.unpack(resume)["global_step"] if resume else 0
        self.trainer = trainer = self._make_trainer(folder, identity, settings, step)
        if isinstance(data, DataModule):
            trainer.print(describe_data(data), flush=True)
            if "val" not in data.scoring_splits():
                trainer.limit_val_batches = 0
        with self._holding(folder, identity, settings), blaming_options():
            stand_in = type(data) is LightningDataModule  # for a module that brings its own data
            trainer.fit(self.model, datamodule=None if stand_in else data, ckpt_path=resume)
            trainer.save_checkpoint(folder.model, weights_only=True)
        trainer.print(f"{'model:':<14} {folder.model}")

    def _learning(self) -> dict[str, Any]:
        config, data = self.plain_config(), self.datamodule
        own = isinstance(data, DataModule)
        options = {
            f"{key}.{name}": value
            for key in (("model",) if own else ("model", "data"))
            for name, value in config.get(key, {}).get("init_args", {}).items()
        }
        return options | (data_identity(data) if own else {})
