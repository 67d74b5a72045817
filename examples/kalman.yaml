# Follows each tag's level and daily cycle, and alarms on spikes and steps.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: pump-5}
spec:
  detector:
    kalman:
      seasons: [{period: 1d, harmonics: 2}]
