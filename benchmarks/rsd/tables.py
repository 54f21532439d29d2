"""`rsd/default` on spectra and tables: the mean absolute error, averaged over the outputs.

python -m benchmarks.rsd.tables instruments --data FOLDER
python -m benchmarks.rsd.tables labels --data FOLDER
python -m benchmarks.rsd.tables decisions --data FOLDER
python -m benchmarks.rsd.tables both --data FOLDER
"""

from functools import cache
from itertools import permutations

import numpy as np
from scipy.io import loadmat

from benchmarks.rsd.common import BASELINES, errors, fit, parser, print_row, spread

FILES = "the folder with tablets/Data_Tablet.mat, corn/corn.mat and wine/winequality-*.csv"
DOMAINS = {"tablets": ("1", "2"), "corn": ("m5", "mp5", "mp6"), "wine": ("white", "red")}
HALVES = ("alike", "lower", "upper")
FEW = 10


def read(folder, name, domain):
    """The (x, y) to train on and the (x, y) to score on. For wine, both are all the rows."""
    if name == "tablets":
        file = loadmat(folder / "tablets" / "Data_Tablet.mat")
        return [(file[f"X{s}{domain}"], file[f"y{s}"].reshape(-1, 1)) for s in ("cal", "test")]
    if name == "corn":
        file = loadmat(folder / "corn" / "corn.mat")
        x, y = (file[key]["data"].item() for key in (f"{domain}spec", "propvals"))
        return [(x[i], y[i]) for i in np.split(np.random.default_rng(0).permutation(80), [60])]
    table = np.loadtxt(folder / "wine" / f"winequality-{domain}.csv", delimiter=",")
    return [(table[:, :-1], table[:, -1:])] * 2


def take(rows, index):
    return rows[0][index], rows[1][index]


def shuffled(rows, seed):
    """Each instrument measured the same samples in the same order, which must not help."""
    return take(rows, np.random.default_rng(seed).permutation(len(rows[0])))


def cut(rows, half):
    """All the rows, or the upper or lower half by the first label, with ties split at random."""
    order = np.lexsort([np.random.default_rng(0).random(len(rows[1])), rows[1][:, 0]])
    lower, upper = np.array_split(order, 2)
    return take(rows, np.sort({"alike": order, "lower": lower, "upper": upper}[half]))


def cell(models, test):
    return spread([errors(model, *test).mean() for model in models]) if models else ""


def adapted(models):
    return f"{sum(model.facts['adapted'] for model in models)} of {len(models)}"


def runs(args, source, target, few=0, **options):
    """A model for each seed. Only the first `few` of the shuffled target rows keep a label."""
    models = []
    for seed in args.seeds:
        rows = shuffled(target, seed)
        labeled = take(rows, slice(few)) if few else None
        models.append(fit("default", seed, source, rows[0], labeled, **options))
    return models


def statistics_only(args, source, target):
    return [] if args.quick else runs(args, source, target, **BASELINES["statistics_only"])


def instruments(args, name):
    """Every pair of instruments, or of wines, beside the baselines."""

    @cache
    def unadapted(domain, baseline):
        source = read(args.data, name, domain)[0]
        return runs(args, source, source, **BASELINES[baseline])

    for one, other in permutations(DOMAINS[name], 2):
        if args.sources and one not in args.sources:
            continue
        source, (target, test) = read(args.data, name, one)[0], read(args.data, name, other)
        default = runs(args, source, target)
        columns = [unadapted(one, "constant"), unadapted(one, "source_only")]
        columns += [statistics_only(args, source, target), default]
        print_row(f"{name} {one} → {other}", *(cell(c, test) for c in columns), adapted(default))


def disjoint(args, name, domain):
    """Two sets of rows of one domain, with no sample in common."""
    source, target = read(args.data, name, domain)
    if name == "wine":
        source, target = take(source, slice(0, None, 2)), take(target, slice(1, None, 2))
    return source, target


def labels(args, name):
    """One instrument, with the target alike or cut to a half by label."""
    source, whole = disjoint(args, name, DOMAINS[name][0])
    alone = runs(args, source, source, **BASELINES["source_only"])
    for half in HALVES:
        target = cut(whole, half)
        default = runs(args, source, target)
        columns = [alone, statistics_only(args, source, target), default]
        print_row(f"{name}, {half}", *(cell(c, target) for c in columns), adapted(default))


def decisions(args, name):
    """The share of the target outside the source, on the tasks of `labels` for each instrument."""
    for domain in DOMAINS[name]:
        source, whole = disjoint(args, name, domain)
        models = [runs(args, source, cut(whole, half), steps=0)[0] for half in HALVES]
        shares = [f"{model.facts['target_outside']:.2f}" for model in models]
        print_row(f"{name} {domain}", *shares, adapted(models))


def both(args, name):
    """Another instrument and only the upper half of the labels, with and without a few of them."""
    source = read(args.data, name, DOMAINS[name][0])[0]
    target, test = (cut(rows, "upper") for rows in read(args.data, name, DOMAINS[name][1]))
    columns = [runs(args, source, source, **BASELINES["source_only"])]
    columns += [runs(args, source, target), runs(args, source, target, FEW)]
    print_row(f"{name}, upper", *(cell(c, test) for c in columns), adapted(columns[1]))


MEASURES = {
    "instruments": (instruments, "constant", "source only", "statistics only", "default"),
    "labels": (labels, "source only", "statistics only", "default"),
    "decisions": (decisions, *HALVES),
    "both": (both, "source only", "default", f"default with {FEW} labels"),
}

if __name__ == "__main__":
    options = parser(__doc__, FILES)
    options.add_argument("measure", choices=MEASURES)
    options.add_argument("--sets", nargs="+", choices=DOMAINS, default=list(DOMAINS))
    options.add_argument("--sources", nargs="+", help="for instruments: only pairs from these")
    options.add_argument("--quick", action="store_true", help="leave out statistics only")
    arguments = options.parse_args()
    measure, *names = MEASURES[arguments.measure]
    print_row("task", *names, "adapted")
    for chosen in arguments.sets:
        measure(arguments, chosen)
