"""`lrframe export`: write a saved model as a file that runs without lrframe."""

from contextlib import suppress

from lightning.pytorch.cli import LightningArgumentParser

from lrframe.cli.arguments import resolve
from lrframe.cli.base import Command
from lrframe.data.rows import Rows
from lrframe.errors import UserError
from lrframe.output.export import export


def run(command: str, argv: list[str]) -> None:
    Export(command, resolve(argv)).run()


class Export(Command):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        add = parser.add_argument
        add("--output", type=str, required=True, help="A .onnx file, or .pt2 for torch.export.")
        add(
            "--input",
            type=str | None,
            help="Rows to check the file on. By default the training rows, else random ones.",
        )

    def run(self) -> None:
        output, sample = self.destination("output"), self._sample()
        export(self.model, output, sample)
        checked = "random rows" if sample is None else f"rows of {sample.origin}"
        shape = ", ".join(map(str, self.model.spec.shape))
        print(f"Wrote {output}, which agrees with predict on {checked}.")
        print(f"Its input x is float32 (rows, {shape}), in the data's own units.")
        if any(isinstance(name, str) for name in self.model.spec.classes):
            print("Its prediction is a place in the list of classes, which the file also holds.")

    def _sample(self) -> Rows | None:
        data = self.datamodule
        if self.config.input:
            return self.model.read(self.config.input, data.read_options)
        source = getattr(data, data.main) or getattr(data, data.required[0])
        with suppress(UserError):  # the training data may have gone
            return self.model.read(source, data.read_options) if source else None
        return None
