"""`lrframe validate` and `lrframe test`: score a saved model. They write nothing."""

from lrframe.cli.arguments import resolve
from lrframe.cli.base import Command
from lrframe.errors import UserError
from lrframe.run.summary import describe_results


def run(command: str, argv: list[str]) -> None:
    cli = Command(command, resolve(argv))
    model, data = cli.model, cli.datamodule
    split = "val" if command == "validate" else "test"
    model.checked(data.scoring_split(split, model.spec))
    trainer = cli.instantiate_trainer(
        logger=cli.listed("logger") or False, enable_checkpointing=False, enable_progress_bar=False
    )
    (logged,) = getattr(trainer, command)(model, datamodule=data, verbose=False)
    if not logged:
        raise UserError(f"this model has no score for the labels in --data.{split}.")
    if trainer.is_global_zero:
        scores = {name.removeprefix(f"{split}/"): value for name, value in logged.items()}
        print(describe_results({"scores": {split: scores}}))
