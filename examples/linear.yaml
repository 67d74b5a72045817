# One tag from the others, by ridge regression.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: pump-3}
spec:
  tags: [flow, pressure, motor current]
  targetTags: [bearing temperature]
  detector:
    linear: {alpha: 1}
    thresholds: {method: percentile, percentile: 99}
