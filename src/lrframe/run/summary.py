"""What `fit` tells the user: first what it understood, last how it went."""

from typing import Any

from lrframe.data.base import DataModule
from lrframe.errors import listing


def describe_data(data: DataModule) -> str:
    return _aligned(data_lines(data))


def data_lines(data: DataModule) -> dict[str, str]:
    spec = data.spec
    lines = {name: f"{len(rows):,} rows from {rows.origin}" for name, rows in data.given.items()}
    lines["row shape"] = " x ".join(map(str, spec.shape))
    if reason := next((rows.resized for rows in data.given.values() if rows.resized), None):
        lines["resized"] = f"to that shape, as {reason} (--data.shape overrides this)"
    if spec.columns:
        lines["columns used"] = listing(spec.columns)
        if spec.categories:
            lines["categorical"] = listing(spec.categories)
        if unused := dict.fromkeys(name for rows in data.given.values() for name in rows.carried):
            lines["left out"] = f"{listing(unused)} (--data.features overrides this)"
    if spec.classes:
        lines["classes"] = listing(spec.classes)
    if spec.targets:
        lines["targets"] = listing(spec.targets)
    lines["training on"] = ", ".join(f"{rows:,} {name}" for name, rows in spec.counts.items())
    return lines


def describe_results(results: dict[str, Any]) -> str:
    found = results.get("facts", {}) | results.get("measures", {})
    lines = {name: short(value) for name, value in found.items()}
    for split, scores in results["scores"].items():
        lines[split] = ", ".join(f"{name} {short(value)}" for name, value in scores.items())
    return _aligned(lines)


def short(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(short, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{name + ':':<14} {text}" for name, text in lines.items() if text)
