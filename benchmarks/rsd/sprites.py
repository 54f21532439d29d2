"""The six sprites tasks: the mean absolute error on the target, summed over scale, x and y.

python -m benchmarks.rsd.sprites --data PICTURE
python -m benchmarks.rsd.sprites --data PICTURE --config demo --variants source_only rsd_penalty
"""

import sys
import time
from functools import cache
from itertools import permutations

import numpy as np

import lrframe
from benchmarks.rsd.common import BASELINES, errors, fit, parser, print_row, spread

TASKS = [f"{one}-{other}" for one, other in permutations(("color", "noisy", "scream"), 2)]
VARIANTS = {
    **BASELINES,
    "rsd": {"alignment_options": {"mismatch": 0}},
    "rsd_penalty": {},
    "dare_gram": {"alignment": "dare_gram", "alignment_weight": None},
    "mmd": {"alignment": "mmd", "alignment_weight": None},
}


def main(args):
    seconds = {}

    @cache
    def read(part):
        options = lrframe.ReadOptions(reader_options={"backdrop": str(args.data)})
        rows = lrframe.read(f"sprites:{part}", options)
        return rows.x, rows.y

    @cache
    def trained(variant, seed, source, target):
        rows = read(source), read(target)[0]
        start = time.perf_counter()
        model = fit(args.config, seed, *rows, **VARIANTS[variant])
        seconds[variant] = max(seconds.get(variant, 0), time.perf_counter() - start)
        return model

    def error(variant, seed, task):
        source, target = task.split("-")
        # A model that sees no target row serves both targets.
        seen = source if VARIANTS[variant].get("adapt") == "never" else target
        value = errors(trained(variant, seed, source, seen), *read(f"{target}/test")).sum()
        print(f"{variant}, seed {seed}, {task}: {value:.4f}", file=sys.stderr, flush=True)
        return value

    print_row("variant", *args.tasks, "mean", "slowest fit")
    for variant in args.variants:
        table = np.array([[error(variant, s, task) for task in args.tasks] for s in args.seeds])
        print_row(
            variant, *map(spread, table.T), spread(table.mean(1)), f"{seconds[variant]:.0f} s"
        )


if __name__ == "__main__":
    options = parser(__doc__, "the picture behind the scream domain")
    options.add_argument("--config", default="sprites")
    options.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    options.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    main(options.parse_args())
