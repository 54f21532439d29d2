"""Ranks that torchrun or SLURM has started: how many there are, and that they share one run."""

import os
from typing import Any

import lightning as L
from lightning.fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment

from lrframe import distributed
from lrframe.errors import UserError, listing


def launcher_layout() -> dict[str, int]:
    """The trainer's `devices` and `num_nodes`, if a launcher has already settled them."""
    if TorchElasticEnvironment.detect():  # first, as in Lightning: srun may have started torchrun
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        return {"devices": devices, "num_nodes": int(os.environ["WORLD_SIZE"]) // devices}
    from_srun = SLURMEnvironment.detect() and "SLURM_STEP_ID" in os.environ
    if from_srun and int(os.environ["SLURM_NTASKS"]) > 1:
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise UserError("under SLURM, ask for --ntasks-per-node (one task for each device).")
        devices = int(os.environ["SLURM_NTASKS_PER_NODE"])
        return {"devices": devices, "num_nodes": int(os.environ["SLURM_NTASKS"]) // devices}
    return {}


def launch_options(devices: Any, plugins: list[Any]) -> dict[str, Any]:
    """The trainer options that let one command line work however it was started."""
    layout = launcher_layout()
    if isinstance(devices, list) or "," in str(devices):  # particular GPUs
        layout.pop("devices", None)
    chosen = any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    if not layout and not chosen and SLURMEnvironment.detect():
        # One process in an allocation. Lightning would wait for tasks that nobody starts.
        plugins = [*plugins, LightningEnvironment()]
    return {**layout, "plugins": plugins}


class SameRun(L.Callback):
    """Ranks with other data or another checkpoint would train on in silence, or wait for ever."""

    def __init__(self, identity: dict[str, Any], step: int) -> None:
        self.identity, self.step = identity, step

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        first, *others = distributed.gather_objects({**self.identity, "checkpoint": self.step})
        for rank, other in enumerate(others, 1):
            if differing := [name for name in first if other.get(name) != first[name]]:
                raise UserError(
                    f"ranks 0 and {rank} differ in {listing(differing)}. Every node needs the same "
                    "command and data, and a --run_dir on a file system that they share."
                )
