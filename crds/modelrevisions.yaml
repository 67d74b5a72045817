# Written by `make generate` from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modelrevisions.tagwatch.dev
spec:
  group: tagwatch.dev
  scope: Namespaced
  names:
    kind: ModelRevision
    plural: modelrevisions
    singular: modelrevision
    categories:
    - tagwatch
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Machine
      type: string
      jsonPath: .spec.machine
    - name: Trigger
      type: string
      jsonPath: .spec.trigger
    - name: Outcome
      type: string
      jsonPath: .status.outcome
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One training of one Machine. The operator makes these.
        properties:
          spec:
            properties:
              machine:
                description: The Machine.
                type: string
              fleet:
                description: The Fleet whose Jobs train this revision and whose store holds it.
                type: string
              number:
                description: Counts the Machine's trainings, from 1.
                type: integer
              trigger:
                description: Why it is trained.
                enum:
                - Initial
                - SpecChanged
                - Scheduled
                - Requested
                - Replacement
                type: string
              restoreOnly:
                type: boolean
                description: 'The Machine is suspended: take up a stored model, and train none.'
              attempt:
                description: 1, and one more for each retry.
                type: integer
              requestedAt:
                description: When the operator asked for it.
                format: date-time
                type: string
              request:
                type: string
                description: The Machine's `tagwatch.dev/retrain` annotation then.
              inputs:
                description: Changes with the Machine's or the Fleet's spec, which ends a back-off.
                type: string
              trainingHash:
                description: Covers every field that shapes the model.
                type: string
              source:
                description: The Fleet's source.
                type: string
              start:
                format: date-time
                type: string
                description: The first moment to train on.
              end:
                format: date-time
                type: string
                description: The first moment after the training rows.
              incumbent:
                type: string
                description: The stored model whose alarm periods are left out.
              baseline:
                type: string
                description: 'For a scheduled candidate: the last normal that a person accepted.'
              resolved:
                x-kubernetes-preserve-unknown-fields: true
                description: The Machine's spec, with defaults and vars applied.
                type: object
            required:
            - machine
            - fleet
            - number
            - trigger
            - requestedAt
            - inputs
            - trainingHash
            - source
            type: object
            description: What is asked for.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a ModelRevision's spec never changes
          status:
            properties:
              outcome:
                enum:
                - Trained
                - Restored
                - Rejected
                - Learning
                - Held
                - Failed
                type: string
                description: Absent until training has ended.
              reason:
                type: string
                description: The cause of the outcome, in one word.
              message:
                type: string
                description: The outcome, in words.
              artifact:
                type: string
                description: The model's name in the store.
              trainingHash:
                type: string
                description: A restored model's own, which differs from the spec's if it was pinned.
              trainedAt:
                format: date-time
                type: string
                description: When the model was trained.
              startedAt:
                format: date-time
                type: string
                description: When a trainer took it up.
              finishedAt:
                format: date-time
                type: string
                description: When the outcome was known.
              retryable:
                type: boolean
                description: Whether a retry can succeed with nothing changed.
              waitSeconds:
                type: integer
                description: Running time that a learning machine still lacks.
              verdict:
                x-kubernetes-preserve-unknown-fields: true
                type: object
                description: The comparison with the incumbent.
              job:
                type: string
                description: The UID of the Job that has taken it up.
              crashes:
                description: The UIDs of Jobs that died without finishing it.
                items:
                  type: string
                type: array
              groupSize:
                type: integer
                description: The most machines that it may share a Job with.
            type: object
            description: What has come of it.
        required:
        - spec
    selectableFields:
    - jsonPath: .spec.fleet
