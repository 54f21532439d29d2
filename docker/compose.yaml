# The demo on two CPU nodes that share a run folder: `docker compose -f docker/compose.yaml up`.
x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cpu
  entrypoint: [torchrun, --nnodes=2, --master-addr=node0, --no-python, lrframe]
  command: [fit, --config, ladder/demo, --run_dir, runs/demo]
  volumes: ["work:/work"]
  stop_grace_period: 1m

services:
  node0:
    <<: *node
    environment:
      PET_NODE_RANK: 0 # torchrun reads its options from PET_ variables too
  node1:
    <<: *node
    environment:
      PET_NODE_RANK: 1

volumes:
  work:
