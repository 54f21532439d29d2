"""A command's --help, cut to what a user of lrframe needs, in plain words."""

import argparse
import json
from collections.abc import Collection

from jsonargparse import DefaultHelpFormatter

# In place of the libraries' own words. Lightning's other options work, but are not shown.
_WORDS = {
    "config": "A YAML file, or a config's name from `lrframe list`. A later one overrides.",
    "print_config": "Print every option as YAML, and stop.",
    "seed_everything": "The seed of all that is random.",
    "model": "The method, by its name in `lrframe list`. With it, or with a --config or "
    "--ckpt_path that names one, --help shows that method's options.",
    "data": "The data module, by its name. By default, the method's own.",
    "trainer": "Any option of Lightning's Trainer works as --trainer.NAME.",
    "trainer.accelerator": "cpu or gpu. By default, the best that there is.",
    "trainer.devices": "How many GPUs, or processes on a CPU.",
    "trainer.precision": "32, or bf16-mixed for speed on a GPU.",
}
_TRAINING_WORDS = {
    "trainer.max_steps": "The length of the run, to which all its phases are scaled; -1 for the "
    "method's own.",
    "trainer.log_every_n_steps": "Steps between the rows of metrics.csv. By default, 50.",
    "trainer.enable_progress_bar": "Whether to show progress.",
}


class Formatter(DefaultHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        """With the default, where there is one, and without the Python type."""
        has_default = action.default not in (None, argparse.SUPPRESS)
        shown = json.dumps(action.default, default=str).strip('"')
        text = f"{action.help or ''} (default: {shown})" if has_default else action.help or ""
        return text.replace("%", "%%")


def simplify(parser: argparse.ArgumentParser, adjustable: Collection[str] | None) -> None:
    """Reword the parser's help. A command that does not train shows only `adjustable` options."""
    parser.usage, parser.formatter_class = "%(prog)s [options]", Formatter
    words = _WORDS | (_TRAINING_WORDS if adjustable is None else {})
    for action in parser._actions:
        section, _, name = action.dest.partition(".")
        fixed = section == "model" and adjustable is not None and name not in adjustable
        if action.dest in words:
            action.help = words[action.dest]
        elif section == "trainer" or fixed:
            action.help = argparse.SUPPRESS
    titles = {"trainer": "Trainer", "model": "Method", "data": "Data"}
    for group in parser._action_groups:
        for action in group._group_actions[:1]:
            group.title = titles.get(action.dest, group.title)
