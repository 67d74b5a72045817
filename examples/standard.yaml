# The default detector, retrained every Sunday. The speed explains the other tags, and never alarms.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: pump-1}
spec:
  tags: [flow, pressure, motor current, bearing temperature, speed]
  targetTags: [flow, pressure, motor current, bearing temperature]
  tagOptions:
    flow: {unit: m³/h}
    bearing temperature: {unit: °C}
  training: {schedule: "0 3 * * 0"}
  alarm: {falseAlarmRate: 0.001, for: 30m}
