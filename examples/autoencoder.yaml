# Gordo's usual model.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: pump-2}
spec:
  detector:
    autoencoder: {kind: hourglass, epochs: 10, batchSize: 32}
    smoothing: {method: smm, window: 144}
    thresholds: {method: rollingMin, folds: 3}
