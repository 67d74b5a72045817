apiVersion: v2
name: tagwatch
description: Trains and serves an anomaly-detection model for every machine in a fleet
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
