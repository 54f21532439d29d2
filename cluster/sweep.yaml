# A W&B sweep over `lrframe fit`: `wandb sweep cluster/sweep.yaml`, then the agent line it prints.
# It selects on --data.val. Never select on the test rows.
program: lrframe
method: random
run_cap: 20
metric:
  name: final/val/error
  goal: minimize
parameters:
  model.noise:
    values: [0.1, 0.2, 0.3, 0.5]
  model.learning_rate:
    distribution: log_uniform_values
    min: 0.0005
    max: 0.01
command:
  - ${env}
  - ${program}
  - fit
  - --config=ladder/default
  - --data.labeled=few.csv
  - --data.unlabeled=rest.csv
  - --data.val=val.csv
  - --data.label=grade
  - --wandb=online
  - ${args}
