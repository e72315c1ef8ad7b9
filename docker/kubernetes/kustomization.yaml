# docs/deployment.md has the steps. Name your own images below. autoscaling.yaml is applied on its
# own, because it needs KEDA and a key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - redis.yaml
  - gateway.yaml
  - worker.yaml
images:
  - name: registry.example/teleflop
    newName: registry.example/teleflop
