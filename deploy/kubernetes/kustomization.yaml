apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: onbeat
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]

images:
  - name: onbeat
    # Where you pushed the image that you built.
    newName: registry.example.com/onbeat
    newTag: "0.1.0"

# A change to the file gives the ConfigMap a new name, and so restarts the servers one at a time.
configMapGenerator:
  - name: onbeat
    files: [onbeat.toml]
