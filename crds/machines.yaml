# Written by `make generate` from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.tagwatch.dev
spec:
  group: tagwatch.dev
  scope: Namespaced
  names:
    kind: Machine
    plural: machines
    singular: machine
    categories:
    - tagwatch
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: State
      type: string
      jsonPath: .status.state
    - name: Revision
      type: string
      jsonPath: .status.revision
    - name: Trained
      type: date
      jsonPath: .status.model.trainedAt
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Fleet
      type: string
      jsonPath: .spec.fleet
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: 'One machine to watch: its tags, where to read them, and its detector.'
        properties:
          spec:
            description: What is asked for.
            properties:
              tagOptions:
                additionalProperties:
                  properties:
                    from:
                      maxLength: 1024
                      type: string
                      description: The tag's name in the source.
                    unit:
                      maxLength: 1024
                      type: string
                      description: Shown beside the tag's readings.
                    validRange:
                      properties:
                        min:
                          type: number
                          description: The lowest believable reading.
                        max:
                          type: number
                          description: The highest believable reading.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Readings outside it count as missing.
                    kind:
                      description: A `counter` becomes its rise per second. An `angle`, in degrees, is averaged
                        on the circle and given from `validRange.min`, or else from 0.
                      enum:
                      - level
                      - counter
                      - angle
                      type: string
                    aggregation:
                      enum:
                      - mean
                      - median
                      - min
                      - max
                      - first
                      - last
                      - sum
                      type: string
                      description: Replaces the Machine's `aggregation`.
                    hold:
                      maxLength: 32
                      pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                      x-kubernetes-int-or-string: true
                      description: Replaces the Machine's `hold`, say for a lab sample.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Settings for single tags.
                maxProperties: 2000
                type: object
              resolution:
                maxLength: 32
                pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                x-kubernetes-int-or-string: true
                description: The length of a row. Left out, a wide file's rows are used as they are.
              aggregation:
                description: How the readings within one row are combined.
                enum:
                - mean
                - median
                - min
                - max
                - first
                - last
                - sum
                type: string
              hold:
                maxLength: 32
                pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                x-kubernetes-int-or-string: true
                description: 'How long a reading stands in for missing ones. Left out: five rows of `resolution`,
                  while some tag still reports. Set it for a source that records only changes.'
              maxGap:
                maxLength: 32
                pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                x-kubernetes-int-or-string: true
                description: 'Windows and smoothing start afresh after a longer gap. Left out: ten usual steps.'
              runningWhen:
                maxLength: 1024
                type: string
                description: An expression that is true while the machine runs.
              settlingTime:
                maxLength: 32
                pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                x-kubernetes-int-or-string: true
                description: The machine still counts as stopped for this long after each start.
              fleet:
                description: The Fleet, in the same namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                default: default
              vars:
                additionalProperties:
                  maxLength: 1024
                  type: string
                description: Values for `${...}`, here and in the defaults. `${name}` is built in.
                maxProperties: 64
                type: object
              source:
                properties:
                  name:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: One of the Fleet's sources; may be left out when it has only one.
                  path:
                    maxLength: 1024
                    type: string
                    description: 'For `files`: a file or a glob below the source''s root.'
                  where:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: Columns and values that pick this machine.
                    maxProperties: 16
                    type: object
                  timezone:
                    maxLength: 1024
                    type: string
                    description: 'The zone of times that state none, such as `Europe/Oslo`. Left out: UTC.'
                  timeColumn:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: Left out, it is found by its name or its content.
                  timeFormat:
                    maxLength: 1024
                    type: string
                    description: A `strptime` pattern such as `%d/%m/%Y %H:%M`; or `s`, `ms`, `us` or `ns` since
                      1970; or `excel`; or `rows`, to number the rows instead. Left out, it is found from the times.
                  dayFirst:
                    type: boolean
                    description: Whether 03/04/2026 is in April, where no date tells.
                  header:
                    description: False if no line names the columns; they are then 1, 2, 3...
                    type: boolean
                  columns:
                    description: 'With `header: false`: the columns'' names.'
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 4096
                    type: array
                  delimiter:
                    maxLength: 1
                    minLength: 1
                    type: string
                    description: 'Left out: a comma, semicolon, tab or bar, as found.'
                  decimal:
                    enum:
                    - .
                    - ','
                    type: string
                    description: The decimal mark, where no number tells.
                  encoding:
                    description: The files' encoding, such as `cp1252` or `utf-16`.
                    maxLength: 1024
                    type: string
                  tagColumn:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: 'For a long file: the column that names the tag.'
                  valueColumn:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: 'For a long file: the column that holds the reading.'
                  qualityColumn:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: 'Left out: a column named `quality`, if there is one.'
                  goodQuality:
                    description: 'The quality codes of usable readings. Left out: `Good...`, `OK` and 192.'
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 64
                    type: array
                  faults:
                    description: 'For `simulated`: what goes wrong, and when.'
                    items:
                      properties:
                        kind:
                          description: A `step` shifts the tag, `wear` shifts it more and more, a `frozen` tag repeats
                            one value, a `dead` one gives none, and with `relation` it keeps its range but leaves
                            the others.
                          enum:
                          - step
                          - wear
                          - frozen
                          - dead
                          - relation
                          type: string
                        tag:
                          description: The tag that goes wrong.
                          maxLength: 256
                          minLength: 1
                          type: string
                        start:
                          description: When the fault begins.
                          format: date-time
                          type: string
                        end:
                          format: date-time
                          type: string
                          description: When it is repaired; never, if left out.
                        size:
                          description: 'For `step` and `wear`: the shift, as a share of the tag''s range.'
                          type: number
                        over:
                          description: How long `wear` takes to reach `size`.
                          maxLength: 32
                          pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                          x-kubernetes-int-or-string: true
                      required:
                      - kind
                      - tag
                      - start
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Where the readings are.
              tags:
                description: The sensors that the model reads.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 2000
                type: array
              targetTags:
                description: The sensors that can alarm; all tags if left out. The other tags only explain them.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 2000
                type: array
              training:
                properties:
                  start:
                    format: date-time
                    type: string
                    description: The first moment to train on.
                  end:
                    format: date-time
                    type: string
                    description: The first moment after the training rows.
                  lookback:
                    maxLength: 32
                    pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                    x-kubernetes-int-or-string: true
                    description: Train on this much history, counted back from `end` or else from now.
                  notBefore:
                    format: date-time
                    type: string
                    description: 'The last overhaul: a new normal starts here.'
                  exclude:
                    description: Periods to leave out, such as known faults.
                    items:
                      properties:
                        start:
                          description: The period's first moment.
                          format: date-time
                          type: string
                        end:
                          description: The first moment after the period.
                          format: date-time
                          type: string
                      required:
                      - start
                      - end
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: start must come before end
                        rule: self.start < self.end
                    maxItems: 256
                    type: array
                  seed:
                    description: The same seed and rows give the same model.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  minHistory:
                    maxLength: 32
                    pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                    x-kubernetes-int-or-string: true
                    description: Running time needed before the first training; until then the machine is learning.
                  schedule:
                    maxLength: 1024
                    type: string
                    description: When to retrain, as cron in UTC. Empty turns the Fleet's schedule off.
                  promotion:
                    description: Whether a candidate that passes its comparison takes over by itself, or waits to
                      be named in `revision`. A model for a changed spec always takes over.
                    enum:
                    - automatic
                    - manual
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: start and lookback are both set; keep one
                  rule: '!has(self.start) || !has(self.lookback)'
                - message: start must come before end
                  rule: '!has(self.start) || !has(self.end) || self.start < self.end'
                description: Which rows to train on, and when.
              detector:
                description: The model and its thresholds. Name at most one detector; with none, the default one
                  is used.
                properties:
                  standard:
                    description: The default detector. It has no settings.
                    properties: {}
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  autoencoder:
                    description: A dense network that reconstructs each row's targets from its tags.
                    properties:
                      kind:
                        enum:
                        - hourglass
                        - symmetric
                        - layers
                        type: string
                        description: 'How the hidden layers are sized: from the number of tags, from `dims` and
                          its mirror image, or as given in `layers`. Left out: `hourglass`, unless one of those
                          is set.'
                      compressionFactor:
                        description: 'For `hourglass`: the narrowest layer, as a share of the tags.'
                        maximum: 1
                        minimum: 0
                        type: number
                      encodingLayers:
                        description: 'For `hourglass`: layers down to the narrowest one.'
                        maximum: 8
                        minimum: 1
                        type: integer
                      dims:
                        items:
                          maximum: 4096
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: 'For `symmetric`: the encoder''s sizes; 256, 128 and 64 if left out.'
                      layers:
                        items:
                          maximum: 4096
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: 'For `layers`: the size of every hidden layer.'
                      epochs:
                        description: Passes over the training rows.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        description: Rows in each step of the optimiser.
                        maximum: 65536
                        minimum: 1
                        type: integer
                      learningRate:
                        description: Adam's step size.
                        exclusiveMinimum: true
                        minimum: 0
                        maximum: 1
                        type: number
                      activation:
                        description: The hidden layers' activation.
                        enum:
                        - tanh
                        - relu
                        - sigmoid
                        - linear
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  linear:
                    description: Ridge regression from the tags, scaled to [0, 1], to the targets.
                    properties:
                      alpha:
                        description: Strength of the ridge penalty.
                        minimum: 0
                        type: number
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  lstm:
                    description: A recurrent network over the last `lookback` rows.
                    properties:
                      kind:
                        enum:
                        - hourglass
                        - symmetric
                        - layers
                        type: string
                        description: 'How the hidden layers are sized: from the number of tags, from `dims` and
                          its mirror image, or as given in `layers`. Left out: `hourglass`, unless one of those
                          is set.'
                      compressionFactor:
                        description: 'For `hourglass`: the narrowest layer, as a share of the tags.'
                        maximum: 1
                        minimum: 0
                        type: number
                      encodingLayers:
                        description: 'For `hourglass`: layers down to the narrowest one.'
                        maximum: 8
                        minimum: 1
                        type: integer
                      dims:
                        items:
                          maximum: 4096
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: 'For `symmetric`: the encoder''s sizes; 256, 128 and 64 if left out.'
                      layers:
                        items:
                          maximum: 4096
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: 'For `layers`: the size of every hidden layer.'
                      epochs:
                        description: Passes over the training rows.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        description: Rows in each step of the optimiser.
                        maximum: 65536
                        minimum: 1
                        type: integer
                      learningRate:
                        description: Adam's step size.
                        exclusiveMinimum: true
                        minimum: 0
                        maximum: 1
                        type: number
                      mode:
                        description: Reconstruct the window's last row, or forecast the row after it.
                        enum:
                        - autoencoder
                        - forecast
                        type: string
                      lookback:
                        description: Rows in each window.
                        maximum: 1024
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  kalman:
                    description: A Gaussian state-space model whose state is guarded against outliers.
                    properties:
                      trend:
                        description: Give each tag a slope as well as a level.
                        type: boolean
                      seasons:
                        description: Cycles that the tags follow.
                        items:
                          properties:
                            period:
                              description: The length of one cycle, such as `1d`.
                              maxLength: 32
                              pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                              x-kubernetes-int-or-string: true
                            harmonics:
                              description: Sine waves that make up the cycle's shape.
                              maximum: 12
                              minimum: 1
                              type: integer
                          required:
                          - period
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 4
                        type: array
                      guard:
                        description: Keep outliers from moving the state.
                        type: boolean
                      priorProbability:
                        description: The probability of an anomaly before a row is seen.
                        exclusiveMaximum: true
                        maximum: 1
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      responsibilityScaling:
                        description: How sharply the guard accepts or rejects a reading; smaller is smoother.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      alternative:
                        description: The distribution of anomalous readings.
                        enum:
                        - cauchy
                        - studentT
                        type: string
                      degreesOfFreedom:
                        description: For `studentT`.
                        exclusiveMinimum: true
                        minimum: 0
                        maximum: 30
                        type: number
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  sequence:
                    description: For one text column of codes, part numbers or logged events.
                    properties:
                      separator:
                        maxLength: 8
                        minLength: 1
                        type: string
                        description: What stands between tokens; whitespace if left out.
                      window:
                        maxLength: 32
                        pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                        x-kubernetes-int-or-string: true
                        description: Treat the rows as a stream of events. Each row's sequence is then the last
                          this many rows (`20`), or the rows of the last this much time (`10m`); 1,000 rows at most.
                      encoding:
                        description: '`counts` sees unknown tokens, counts and order. `multiHot` is the plain recipe:
                          an autoencoder''s mean squared error on which known tokens are present.'
                        enum:
                        - counts
                        - multiHot
                        type: string
                      vocabulary:
                        maximum: 100000
                        minimum: 1
                        type: integer
                        description: 'Keep only this many of the most frequent tokens. Left out: all, or 750 for
                          `multiHot`.'
                      length:
                        maximum: 10000
                        minimum: 1
                        type: integer
                        description: Cut each sequence to this many tokens; `multiHot` also pads to it.
                      groupBy:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: A column that names each row's group, which adds the output `group-score`.
                      weight:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: A column of weights for `group-score`; 1 if left out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  smoothing:
                    properties:
                      method:
                        description: Moving median, moving mean, or exponentially weighted mean.
                        enum:
                        - smm
                        - sma
                        - ewma
                        type: string
                      window:
                        description: Rows in the window; for `ewma`, its span.
                        maximum: 100000
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Adds the `smooth-` outputs.
                  thresholds:
                    properties:
                      method:
                        description: '`rollingMin`: the highest error held for six rows in the last fold. `percentile`:
                          a percentile of all out-of-fold errors, after smoothing if that is set.'
                        enum:
                        - rollingMin
                        - percentile
                        type: string
                      folds:
                        description: Folds of the time-series cross-validation.
                        maximum: 20
                        minimum: 1
                        type: integer
                      percentile:
                        description: 'For `percentile`: from 1 to 100.'
                        exclusiveMinimum: true
                        minimum: 1
                        maximum: 100
                        type: number
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: How the confidence outputs' thresholds are found.
                  scoringScaler:
                    description: How targets are scaled for the cross-validation report, so that tags weigh alike.
                    enum:
                    - minMax
                    - standard
                    - robust
                    - none
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set only one of standard, autoencoder, linear, lstm, kalman, sequence
                  rule: '(has(self.standard) ? 1 : 0) + (has(self.autoencoder) ? 1 : 0) + (has(self.linear) ? 1
                    : 0) + (has(self.lstm) ? 1 : 0) + (has(self.kalman) ? 1 : 0) + (has(self.sequence) ? 1 : 0)
                    <= 1'
              alarm:
                properties:
                  falseAlarmRate:
                    description: The share of healthy running time that may be spent in alarm.
                    exclusiveMinimum: true
                    minimum: 0
                    maximum: 0.5
                    type: number
                  for:
                    maxLength: 32
                    pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                    x-kubernetes-int-or-string: true
                    description: How long the level must stay over the line before the alarm is raised; a bare number
                      counts rows.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: When scores become an alarm. Changing this does not retrain.
              suspend:
                description: Start no training. The current model goes on serving.
                type: boolean
              revision:
                maxLength: 1024
                type: string
                description: 'Serve this ModelRevision and no other: a rollback, or a promotion by hand.'
            type: object
            x-kubernetes-preserve-unknown-fields: true
            default: {}
          status:
            properties:
              observedGeneration:
                description: The last generation that became Ready or Stalled.
                type: integer
              conditions:
                description: Ready sums up the others.
                items:
                  properties:
                    type:
                      description: Ready, Reconciling, Stalled or Trained.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              state:
                type: string
                description: What the servers say of the machine, such as normal or alarm.
              alarm:
                properties:
                  since:
                    description: When the alarm began.
                    format: date-time
                    type: string
                  tag:
                    type: string
                    description: The tag that weighed most when it was raised.
                required:
                - since
                type: object
                description: Present while in alarm; a stop or a gap ends none.
              revision:
                type: string
                description: The ModelRevision that the servers are to serve.
              model:
                properties:
                  revision:
                    description: The ModelRevision.
                    type: string
                  number:
                    description: The ModelRevision's number.
                    type: integer
                  fleet:
                    description: The Fleet whose store holds it.
                    type: string
                  artifact:
                    description: Its name in the store.
                    type: string
                  baseline:
                    description: The last stored model that a person accepted as normal.
                    type: string
                  trainingHash:
                    description: The training hash of the spec that it was trained for.
                    type: string
                  trainedAt:
                    format: date-time
                    type: string
                    description: When it was trained.
                required:
                - revision
                - number
                - fleet
                - artifact
                - baseline
                - trainingHash
                type: object
                description: That revision's model.
              revisions:
                description: The number of the newest ModelRevision.
                type: integer
              latestRevision:
                type: string
                description: The newest ModelRevision.
              verdict:
                x-kubernetes-preserve-unknown-fields: true
                type: object
                description: How the last candidate compared.
              failures:
                description: Attempts in a row that gave no model, if the last one failed.
                type: integer
              damaged:
                description: Stored models that a server could not load.
                items:
                  type: string
                type: array
              schedule:
                type: string
                description: The schedule from which `nextScheduled` was found.
              nextScheduled:
                format: date-time
                type: string
                description: When the next scheduled training is due.
              lastHandledRetrain:
                type: string
                description: The last `tagwatch.dev/retrain` acted on.
            type: object
            description: What has come of it.
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 63
          message: a Machine's name has at most 63 characters
    selectableFields:
    - jsonPath: .spec.fleet
