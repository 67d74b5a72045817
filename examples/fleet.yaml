# Simulated machines, so these examples need no data. They run as they are with or without a cluster:
#   tagwatch train examples --store models
#   kubectl apply -f examples
apiVersion: tagwatch.dev/v1alpha1
kind: Fleet
metadata: {name: default}
spec:
  sources:
    - name: plant
      simulated: {}
  defaults:
    tags: [flow, pressure, motor current, bearing temperature, vibration]
    resolution: 10m
    training: {lookback: 21d}
