"""`lrframe predict`: write a saved model's outputs for new rows."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import lightning as L
from lightning.pytorch.cli import LightningArgumentParser

from lrframe.cli.arguments import resolve
from lrframe.cli.base import Command
from lrframe.data.loaders import EvaluationLoader
from lrframe.data.rows import Rows
from lrframe.errors import UserError
from lrframe.method import Method
from lrframe.output import writers


def run(command: str, argv: list[str]) -> None:
    Predict(command, resolve(argv)).run()


class Predict(Command):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        add = parser.add_argument
        add("--input", type=str, required=True, help="A file, a folder or a named data set.")
        add(
            "--output",
            type=str,
            required=True,
            help="A .csv, .parquet or .npz file, or a new folder for the input's own form.",
        )
        add(
            "--save_model",
            type=str | None,
            help="Save the model here afterwards, for methods that learn as they predict.",
        )

    def run(self) -> None:
        config, model = self.config, self.model
        output = self.destination("output")
        saved = config.save_model and self.destination("save_model")
        if saved and saved.resolve() == output.resolve():
            raise UserError("--save_model would replace --output. Choose another name.")
        if output.suffix:
            writers.by_suffix(output)  # a wrong one is reported before the data is read
        rows = model.read(config.input, self.datamodule.read_options)
        writers.choose(output, rows)
        trainer = self.instantiate_trainer(
            callbacks=[*self.listed("callbacks"), _WriteOutputs(output, rows)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        trainer.predict(model, EvaluationLoader(rows), return_predictions=False)
        if trainer.is_global_zero:
            if saved:
                model.save(saved)
            print(f"Wrote {len(rows):,} rows to {output}")


class _WriteOutputs(L.Callback):
    """Hands each batch of outputs to the writer, on the first rank."""

    def __init__(self, path: Path, rows: Rows) -> None:
        self.path, self.rows = path, rows
        self._open = ExitStack()

    def on_predict_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if trainer.is_global_zero:
            writing = writers.writing(self.path, self.rows, cast(Method, pl_module).spec)
            self._add = self._open.enter_context(writing)

    def on_predict_batch_end(
        self, trainer: L.Trainer, pl_module: L.LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if trainer.is_global_zero:
            self._add(cast(Method, pl_module).to_user(outputs))

    def on_predict_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._open.close()

    def on_exception(
        self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException
    ) -> None:
        self._open.__exit__(type(exception), exception, exception.__traceback__)
