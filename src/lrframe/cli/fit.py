"""`lrframe fit`: train in a run folder, or carry on with the run that it holds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.plugins import CheckpointIO

from lrframe import checkpoint, distributed, registry
from lrframe.cli.arguments import resolve
from lrframe.cli.base import Command, blaming_options
from lrframe.data.base import DataModule
from lrframe.data.sources import absolute
from lrframe.errors import UserError, unknown
from lrframe.method import Method
from lrframe.output import writers
from lrframe.run import loggers
from lrframe.run.callbacks import KeepBest, SaveLast
from lrframe.run.cluster import SameRun
from lrframe.run.folder import RunFolder, new_path
from lrframe.run.identity import data_identity, method_identity, named_files, require_same_run
from lrframe.run.progress import RunProgress
from lrframe.run.results import write_results
from lrframe.run.summary import describe_data, describe_results

# The trainer options that change what is learnt, and so are part of a run's identity.
_SHAPING = ("precision", "accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm")


def run(command: str, argv: list[str]) -> None:
    if (given := resolve(argv)).is_plain:
        from lrframe.cli.plain import PlainFit

        PlainFit(command, given).run()
    else:
        Fit(command, given).run()


class Fit(Command):
    trains = True

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        add = parser.add_argument
        add("--run_dir", type=str | None, help="The run's folder. By default, new under runs/.")
        add("--baseline", type=str | None, help="Train this baseline of the method in its place.")
        add("--checkpoint_seconds", type=float, default=60.0, help="Seconds between saves.")
        add(
            "--save_outputs",
            type=str | None,
            help="Also write the outputs for the training rows under this name in the run folder.",
        )
        add(
            "--wandb",
            type=Literal["online", "offline"] | None,
            help="Also log to Weights & Biases. Offline, nothing leaves this machine.",
        )
        add("--project", type=str, default="lrframe", help="The Weights & Biases project.")
        add("--wandb_model", type=bool, default=False, help="Also log model.ckpt as an artifact.")

    def before_instantiate_classes(self) -> None:
        config = self.config
        if config.seed_everything is False:
            raise UserError("a run needs a seed: give --seed_everything a number, or true.")
        if config.baseline is not None:
            baselines = self.classes["model"](**config.model.as_dict()).baselines()
            if config.baseline not in baselines:
                raise unknown("baseline", config.baseline, baselines)
            for name, value in baselines[config.baseline].items():
                config.model[name] = value
        if config.wandb_model and not config.wandb:
            raise UserError("--wandb_model needs --wandb online or --wandb offline.")
        if config.wandb and loggers.wandb_mode(config.wandb) == "online":
            loggers.require_wandb_login()

    def instantiate_classes(self) -> None:
        super().instantiate_classes()
        if isinstance(self.model, Method):
            named_files(self.model)  # a missing one is reported before the data is read

    @property
    def method(self) -> str:
        return registry.name_of("methods", type(self.model))

    def folder(self) -> RunFolder:
        given = self.config.run_dir
        return RunFolder(Path(given).expanduser() if given else new_path(self.method))

    def run(self) -> None:
        model, data, config, folder = self.model, self.datamodule, self.config, self.folder()
        outputs = folder.outputs(config.save_outputs) if config.save_outputs else None
        data.setup("fit")
        identity = self._identity()
        folder.check(identity)
        resume, resumed_at, earlier = self._resume(folder, identity)
        if outputs:
            writers.choose(outputs, data.main_rows())

        settings = self._settings()
        self.trainer = trainer = self._make_trainer(folder, identity, settings, resumed_at)
        say = print if trainer.is_global_zero else lambda *_, **__: None
        say(describe_data(data), flush=True)
        model.attach(data)
        model.lay_out(trainer, data)
        identity["steps"] = model.plan.steps
        folder.check(identity)
        if resume:
            require_same_run(resume, earlier, identity)

        results = folder.finished_results(model.plan.steps)
        if results is not None and (outputs is None or outputs.exists()):
            say("This run has already finished.")
        else:
            if resumed_at:
                say(f"Carrying on from step {resumed_at}.", flush=True)
            results = self._train(folder, identity, settings, resume)
        if results is not None:
            say(describe_results(results))
            say(f"{'model:':<14} {folder.model}\n{'report:':<14} {folder.report}")

    def _train(
        self,
        folder: RunFolder,
        identity: dict[str, Any],
        settings: dict[str, Any],
        resume: Path | None,
    ) -> dict[str, Any] | None:
        trainer, results = self.trainer, None
        with self._holding(folder, identity, settings):
            with blaming_options():
                trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=resume)
            if trainer.is_global_zero:
                self.model.to(trainer.strategy.root_device)
                with distributed.alone():
                    outputs = self.config.save_outputs
                    results = write_results(self.model, self.datamodule, folder, outputs)
                if self.config.wandb_model:
                    loggers.log_model(trainer.loggers, folder.model, results)
        return results

    @contextmanager
    def _holding(
        self, folder: RunFolder, identity: dict[str, Any], settings: dict[str, Any]
    ) -> Iterator[None]:
        """Keep the folder, and any W&B run, for as long as the training lasts."""
        trainer, status = self.trainer, 1
        try:
            if trainer.is_global_zero:
                folder.claim(identity, settings)
            if getattr(trainer.strategy, "_start_method", None) == "popen":
                self._save_last.listen()  # or the ranks that this one starts would outlive it
            yield
            status = 0
        finally:
            folder.release()
            loggers.finish_wandb(trainer.loggers, status)

    def _identity(self) -> dict[str, Any]:
        config, data = self.config, registry.name_of("datamodules", type(self.datamodule))
        identity = {"model": self.method, "data": data, "seed_everything": config.seed_everything}
        identity |= self._learning() | {f"trainer.{key}": config.trainer[key] for key in _SHAPING}
        as_saved: dict[str, Any] = json.loads(json.dumps(identity))
        return as_saved

    def _learning(self) -> dict[str, Any]:
        """The model's and the data's part in the identity."""
        return method_identity(self.model) | data_identity(self.datamodule)

    def _resume(
        self, folder: RunFolder, identity: dict[str, Any]
    ) -> tuple[Path | None, int, dict[str, Any]]:
        """The checkpoint to carry on from, its step and its identity. The model takes its state."""
        path = Path(self.config.ckpt_path).expanduser() if self.saved else folder.last
        if not path.is_file():
            return None, 0, {}
        if folder.last.is_file() and not path.samefile(folder.last):
            raise UserError(f"{folder.path} has its own last.ckpt. Choose another --run_dir.")
        saved = self.saved or checkpoint.read(path)
        state = saved.get("callbacks", {}).get(SaveLast.__name__)
        if state is None:
            raise UserError(f"{path} holds no training state. Carry on from the run's last.ckpt.")
        require_same_run(path, state["identity"], identity)
        self.model.load_state_dict(saved["state_dict"])
        return path, saved["global_step"], state["identity"]

    def _settings(self) -> dict[str, Any]:
        """The contents of config.yaml, from which the run can be repeated in any directory."""
        config = self.plain_config()
        for name in ("run_dir", "ckpt_path", "baseline"):
            del config[name]
        self._make_paths_absolute(config)
        defaults = self.parser.get_defaults().trainer
        config["trainer"] = {k: v for k, v in config["trainer"].items() if v != defaults[k]}
        return config

    def _make_paths_absolute(self, config: dict[str, Any]) -> None:
        if isinstance(self.model, Method):
            config["model"]["init_args"] |= {k: str(v) for k, v in named_files(self.model).items()}
        if isinstance(self.datamodule, DataModule):
            options = config["data"]["init_args"]
            for name in self.datamodule.splits:
                options[name] = options[name] and absolute(options[name])
            if not options.get("root", "~").startswith("~"):
                options["root"] = str(Path(options["root"]).absolute())

    def _make_trainer(
        self, folder: RunFolder, identity: dict[str, Any], settings: dict[str, Any], step: int
    ) -> Any:
        config = self.config
        callbacks, plugins = self.listed("callbacks"), self.listed("plugins")
        logs = [loggers.MetricsFile(folder.metrics, step), *self.listed("logger")]
        if config.wandb and not any(isinstance(logger, WandbLogger) for logger in logs):
            mode = loggers.wandb_mode(config.wandb)
            logs.append(
                loggers.wandb_logger(folder.path, folder.id, config.project, mode, settings)
            )
        self._save_last = SaveLast(folder.last, config.checkpoint_seconds, identity)
        callbacks += [SameRun(identity, step), self._save_last]
        if isinstance(self.model, Method):
            callbacks.append(KeepBest())
            has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
            if config.trainer.enable_progress_bar is not False and not has_bar:
                callbacks.append(RunProgress())
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(checkpoint.AtomicCheckpointIO())
        return self.instantiate_trainer(
            callbacks=callbacks,
            plugins=plugins,
            logger=logs,
            default_root_dir=config.trainer.default_root_dir or folder.path,
            enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
        )
