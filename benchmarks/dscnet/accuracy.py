"""Clustering accuracy on ORL, COIL20 and Yale B, at the last step, over seeds.

python benchmarks/dscnet/accuracy.py paper|tuned|default --data FOLDER
"""

import time

from common import OTHERS, SETS, accuracy, fit, parser, read, spread

CONFIG = {"paper": "{}", "tuned": "{}_tuned", "default": "default"}


def main(args):
    for name in args.sets:
        for variant in args.variants:
            scores, start = [], time.process_time()
            for seed in range(args.seeds):
                x, y = read(args.data, name, seed)
                if args.rescale:
                    x = x / 255 if x.max() > 1 else x * 255
                if args.sort:
                    x, y = x[y.argsort(kind="stable")], y[y.argsort(kind="stable")]
                config = CONFIG[args.kind].format(name)
                baseline = None if variant == "method" else variant
                clusters = None if args.estimate else len(set(y))
                model = fit(config, x, seed, baseline, n_clusters=clusters)
                scores.append(accuracy(model.clusters, y))
                print(f"  seed {seed}: {scores[-1]:.1f}, K {model.facts['n_clusters']}", flush=True)
            seconds = (time.process_time() - start) / args.seeds
            print(f"{name} {variant}: {spread(scores)} %, {seconds:.1f} CPU s a fit", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("kind", choices=CONFIG)
    arguments.add_argument("--sets", nargs="+", choices=SETS + OTHERS, default=SETS)
    arguments.add_argument("--variants", nargs="+", default=["method"], help="or its baselines")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--rescale", action="store_true", help="swap 0-255 and 0-1 pixels")
    arguments.add_argument("--sort", action="store_true", help="keep the rows in class order")
    arguments.add_argument("--estimate", action="store_true", help="withhold the cluster count")
    main(arguments.parse_args())
