"""`rsd/default` on spectra and tables."""

import numpy as np
from scipy.io import loadmat

from benchmarks.results import Result, benchmark
from benchmarks.running import fit

DOMAINS = {"tablets": ("1", "2"), "corn": ("m5", "mp5", "mp6"), "wine": ("white", "red")}
LIMITS = {"tablets 1 → 2": 1.85, "corn m5 → mp5": 0.25, "wine white → red": 0.6}
TUNED = f"yes, the default's settings, with the target errors of {', '.join(LIMITS)}"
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


def models(run, source, target, baseline=None, few=0):
    """A model for each seed. Only the first `few` of the shuffled target rows keep a label."""
    trained = []
    for seed in run.seeds(3):
        rows = shuffled(target, seed)
        labeled = take(rows, slice(few)) if few else None
        splits = {"source": source, "target": rows[0], "target_labeled": labeled}
        trained.append(fit("rsd/default", splits, seed, baseline))
    return trained


def errors(trained, x, y):
    return [abs(model.predict(x)["prediction"].reshape(y.shape) - y).mean() for model in trained]


@benchmark(*DOMAINS, tuned=TUNED, slow=True)
def instruments(run):
    """Another instrument.

    The mean absolute error of `rsd/default` on the target, averaged over the outputs. Tablets train
    on 400 spectra and score on 212 others; corn on 60 and 20; wine scores on the target's own rows.
    The target is shuffled, so the pairing of samples across instruments is not used.
    """
    for name, domains in DOMAINS.items():
        for one in domains:
            source = read(run.data, name, one)[0]
            constant, alone = (models(run, source, source, b) for b in ("constant", "source_only"))
            for other in (domain for domain in domains if domain != one):
                target, test = read(run.data, name, other)
                peers = {
                    "constant": errors(constant, *test),
                    "source only": errors(alone, *test),
                    "statistics only": errors(
                        models(run, source, target, "statistics_only"), *test
                    ),
                }
                task = f"{name} {one} → {other}"
                result = Result(task, errors(models(run, source, target), *test), peers)
                result.at_most(1.05, of="source only")
                yield result.at_most(LIMITS[task]) if task in LIMITS else result


@benchmark(*DOMAINS, tuned=TUNED, slow=True)
def labels(run):
    """A change in the labels.

    Source and target are other samples on one instrument. The target is whole, or cut to a half by
    its first label. The peer adapts regardless, which shows what the decision not to adapt saves.
    """
    for name, (domain, *_) in DOMAINS.items():
        source, whole = read(run.data, name, domain)
        if name == "wine":
            source, whole = take(source, slice(0, None, 2)), take(whole, slice(1, None, 2))
        alone = models(run, source, source, "source_only")
        for half in ("alike", "lower", "upper"):
            target = cut(whole, half)
            peers = {"source only": errors(alone, *target)}
            if half == "upper":
                always = models(run, source, target, "statistics_only")
                peers["statistics only"] = errors(always, *target)
            ours = errors(models(run, source, target), *target)
            yield Result(f"{name} {domain}, {half}", ours, peers).at_most(1.1, of="source only")


@benchmark(*DOMAINS, tuned=TUNED, slow=True)
def both(run):
    """Another instrument and a change in the labels.

    The target is the second instrument's upper half by label. Adapting pulls the predictions back
    to the source's mean, and ten labelled target rows (`target_labeled`) make up for most of that.
    """
    for name, (one, other, *_) in DOMAINS.items():
        source = read(run.data, name, one)[0]
        target, test = (cut(rows, "upper") for rows in read(run.data, name, other))
        peers = {
            "source only": errors(models(run, source, source, "source_only"), *test),
            f"with {FEW} target labels": errors(models(run, source, target, few=FEW), *test),
        }
        yield Result(f"{name} {one} → {other}", errors(models(run, source, target), *test), peers)
