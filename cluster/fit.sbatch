#!/usr/bin/env bash
# Runs `lrframe fit` with this script's arguments, and carries on after pre-emption or a time limit:
#
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 --time 4:00:00 cluster/fit.sbatch \
#       --config ladder/default --data.labeled few.csv --data.label grade
#
# Submit it from a directory that all nodes share, with lrframe on the PATH.
#SBATCH --job-name=lrframe
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@120

# A requeued job keeps its id, and so finds its folder. A --run_dir among the arguments wins.
srun --kill-on-bad-exit=1 lrframe fit --run_dir "runs/slurm-$SLURM_JOB_ID" "$@"
status=$?

# 143: the tasks had SIGTERM, and saved. scancel also ends this script, so it never comes here.
if [ "$status" = 143 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
