# Create the secret first: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - keda.yaml # Without KEDA, remove this line and set replicas.
images:
  - name: deltaworker
    newName: registry.example.com/deltaworker
    newTag: latest
# The file is read at start-up. A generated name makes a change to it restart the workers.
configMapGenerator:
  - name: deltaworker-tables
    files: [tables.yaml]
