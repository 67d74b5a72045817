# Each row holds a four-part code, such as A1 B3 C2 D0.
apiVersion: tagwatch.dev/v1alpha1
kind: Machine
metadata: {name: line-1}
spec:
  tags: [code]
  detector:
    sequence: {}
