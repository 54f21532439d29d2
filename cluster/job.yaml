# One fit on two pods of one GPU each: `kubectl apply -f cluster/job.yaml`.
# It needs your build of docker/Dockerfile, and a ReadWriteMany claim named lrframe-work.
apiVersion: v1
kind: Service
metadata:
  name: lrframe
spec:
  clusterIP: None # gives each pod a DNS name
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: lrframe
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lrframe
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # When one pod is evicted, all save and exit, and their replacements carry on.
  backoffLimit: 20
  podReplacementPolicy: Failed
  template:
    spec:
      subdomain: lrframe
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: lrframe
          image: lrframe:cuda
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=1
            - --node-rank=$(NODE)
            - --master-addr=lrframe-0.lrframe
            - --no-python
            - lrframe
          args: [fit, --config, ladder/demo, --run_dir, runs/demo]
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - { name: work, mountPath: /work }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: lrframe-work
        - name: shm # NCCL needs more than the default 64 MB
          emptyDir:
            medium: Memory
