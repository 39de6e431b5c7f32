apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onbeat
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: onbeat
