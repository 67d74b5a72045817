# Forecasts each row from the hour before it.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: pump-4}
spec:
  detector:
    lstm: {mode: forecast, lookback: 6, layers: [16], epochs: 4, learningRate: 0.01}
