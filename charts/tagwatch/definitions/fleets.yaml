# Written by `make generate` from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.tagwatch.dev
spec:
  group: tagwatch.dev
  scope: Namespaced
  names:
    kind: Fleet
    plural: fleets
    singular: fleet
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
    - name: Machines
      type: integer
      jsonPath: .status.machines
    - name: Machines ready
      type: integer
      jsonPath: .status.readyMachines
    - name: Servers
      type: integer
      jsonPath: .status.servers
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: URL
      type: string
      jsonPath: .status.url
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: The connections, storage and capacity that a group of Machines shares.
        properties:
          spec:
            properties:
              sources:
                description: Where readings come from.
                items:
                  properties:
                    name:
                      description: What Machines call this source.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    files:
                      properties:
                        claimName:
                          maxLength: 1024
                          type: string
                          description: The volume claim that holds the files.
                        url:
                          maxLength: 1024
                          pattern: ^s3://[a-z0-9][-a-z0-9.]*(/.*)?$
                          type: string
                          description: Or the `s3://bucket/prefix` that holds them.
                        endpoint:
                          maxLength: 1024
                          pattern: ^https?://[^\s/?#]+[^\s?#]*$
                          type: string
                          description: 'With `url`: the server, if it is not Amazon''s.'
                        region:
                          description: 'With `url`: the bucket''s region.'
                          maxLength: 1024
                          type: string
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, for a private
                            CA, `ca.crt`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: set only one of claimName, url
                        rule: '(has(self.claimName) ? 1 : 0) + (has(self.url) ? 1 : 0) <= 1'
                      description: CSV, TSV or Parquet files, on a volume or on S3.
                      nullable: true
                    prometheus:
                      properties:
                        url:
                          description: The server, such as `http://prometheus.monitoring:9090`.
                          maxLength: 1024
                          pattern: ^https?://[^\s/?#]+[^\s?#]*$
                          type: string
                        query:
                          description: PromQL that gives one series for a tag, such as `reading{tag="${tag}",pump="${pump}"}`.
                            Any placeholder but `${tag}` is filled from the Machine's `source.where`.
                          maxLength: 1024
                          type: string
                        step:
                          maxLength: 32
                          pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                          x-kubernetes-int-or-string: true
                          description: 'The time between readings. Left out: 1m, or a Machine''s `resolution` if
                            shorter.'
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: A Secret with `token`, or `username` and `password`; and, for a private CA,
                            `ca.crt`.
                      required:
                      - url
                      - query
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Prometheus, or a server with its query API.
                      nullable: true
                    postgres:
                      properties:
                        host:
                          description: The server's name or address.
                          maxLength: 1024
                          type: string
                        port:
                          description: The server's port.
                          maximum: 65535
                          minimum: 1
                          type: integer
                        database:
                          description: The database.
                          maxLength: 256
                          minLength: 1
                          type: string
                        table:
                          description: A table or view, wide or long; `schema.table` outside the search path.
                          maxLength: 256
                          minLength: 1
                          type: string
                        timeColumn:
                          description: A `timestamptz`, `timestamp` or `date` column.
                          maxLength: 256
                          minLength: 1
                          type: string
                        tagColumn:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: 'For a long table: the column that names the tag.'
                        valueColumn:
                          description: 'For a long table: the column that holds the reading.'
                          maxLength: 256
                          minLength: 1
                          type: string
                        qualityColumn:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: A column to hold against `source.goodQuality`.
                        sslMode:
                          enum:
                          - disable
                          - prefer
                          - require
                          - verify-ca
                          - verify-full
                          type: string
                          description: 'Left out: `verify-full` if the Secret has `ca.crt`, and else `prefer`.'
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: A Secret with `username`, `password` and, for a private CA, `ca.crt`.
                      required:
                      - host
                      - database
                      - table
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A table in PostgreSQL or TimescaleDB.
                      nullable: true
                    influxdb:
                      properties:
                        url:
                          description: A server that answers InfluxQL at `/query`.
                          maxLength: 1024
                          pattern: ^https?://[^\s/?#]+[^\s?#]*$
                          type: string
                        database:
                          description: The database.
                          maxLength: 256
                          minLength: 1
                          type: string
                        retentionPolicy:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: 'Left out: the database''s default.'
                        measurement:
                          description: The measurement.
                          maxLength: 256
                          minLength: 1
                          type: string
                        tagKey:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: The InfluxDB tag that names the sensor. Left out, each sensor is a field.
                        field:
                          description: 'With `tagKey`: the field that holds the reading.'
                          maxLength: 256
                          minLength: 1
                          type: string
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: A Secret with `token`, or `username` and `password`; and, for a private CA,
                            `ca.crt`.
                      required:
                      - url
                      - database
                      - measurement
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A measurement in InfluxDB.
                      nullable: true
                    simulated:
                      properties:
                        interval:
                          maxLength: 32
                          pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                          x-kubernetes-int-or-string: true
                          description: 'The time between readings. Left out: the Machine''s `resolution`, or else
                            1m.'
                        stops:
                          description: Whether machines stop now and then.
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Believable machines, made from name and time.
                      nullable: true
                    timeout:
                      description: How long to wait for one answer.
                      maxLength: 32
                      pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                      x-kubernetes-int-or-string: true
                    lateness:
                      maxLength: 32
                      pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                      x-kubernetes-int-or-string: true
                      description: 'How long live scoring waits for a row''s late readings. Left out: one row, at
                        most 1m.'
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: set only one of files, prometheus, postgres, influxdb, simulated
                    rule: '(has(self.files) ? 1 : 0) + (has(self.prometheus) ? 1 : 0) + (has(self.postgres) ? 1
                      : 0) + (has(self.influxdb) ? 1 : 0) + (has(self.simulated) ? 1 : 0) <= 1'
                maxItems: 32
                minItems: 1
                type: array
              defaults:
                description: Any Machine field. A Machine's own value wins.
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
                          1970; or `excel`; or `rows`, to number the rows instead. Left out, it is found from the
                          times.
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
                              description: A `step` shifts the tag, `wear` shifts it more and more, a `frozen` tag
                                repeats one value, a `dead` one gives none, and with `relation` it keeps its range
                                but leaves the others.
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
                        description: Whether a candidate that passes its comparison takes over by itself, or waits
                          to be named in `revision`. A model for a changed spec always takes over.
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
                    description: The model and its thresholds. Name at most one detector; with none, the default
                      one is used.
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
                            description: 'How the hidden layers are sized: from the number of tags, from `dims`
                              and its mirror image, or as given in `layers`. Left out: `hourglass`, unless one of
                              those is set.'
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
                            description: 'How the hidden layers are sized: from the number of tags, from `dims`
                              and its mirror image, or as given in `layers`. Left out: `hourglass`, unless one of
                              those is set.'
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
                              this many rows (`20`), or the rows of the last this much time (`10m`); 1,000 rows
                              at most.
                          encoding:
                            description: '`counts` sees unknown tokens, counts and order. `multiHot` is the plain
                              recipe: an autoencoder''s mean squared error on which known tokens are present.'
                            enum:
                            - counts
                            - multiHot
                            type: string
                          vocabulary:
                            maximum: 100000
                            minimum: 1
                            type: integer
                            description: 'Keep only this many of the most frequent tokens. Left out: all, or 750
                              for `multiHot`.'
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
                        description: How targets are scaled for the cross-validation report, so that tags weigh
                          alike.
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
                      rule: '(has(self.standard) ? 1 : 0) + (has(self.autoencoder) ? 1 : 0) + (has(self.linear)
                        ? 1 : 0) + (has(self.lstm) ? 1 : 0) + (has(self.kalman) ? 1 : 0) + (has(self.sequence) ?
                        1 : 0) <= 1'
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
                        description: How long the level must stay over the line before the alarm is raised; a bare
                          number counts rows.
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
              store:
                properties:
                  volume:
                    description: A volume claim. The one that the operator makes outlives the Fleet.
                    properties:
                      claimName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: A claim of your own; the other fields then do nothing.
                      size:
                        description: The claim's size.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: 'Left out: the cluster''s default class.'
                      accessMode:
                        description: With `ReadWriteOnce`, all of the Fleet's pods run on one node.
                        enum:
                        - ReadWriteOnce
                        - ReadWriteMany
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  s3:
                    properties:
                      url:
                        description: '`s3://bucket/prefix`.'
                        maxLength: 1024
                        pattern: ^s3://[a-z0-9][-a-z0-9.]*(/.*)?$
                        type: string
                      endpoint:
                        maxLength: 1024
                        pattern: ^https?://[^\s/?#]+[^\s?#]*$
                        type: string
                        description: The server, if it is not Amazon's.
                      region:
                        description: The bucket's region.
                        maxLength: 1024
                        type: string
                      secretName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, for a private
                          CA, `ca.crt`.
                    required:
                    - url
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A bucket. Models go below `<url>/<namespace>/<fleet>`.
                    nullable: true
                  gracePeriod:
                    description: A model that no revision names is swept once it is this old.
                    maxLength: 32
                    pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set only one of volume, s3
                  rule: '(has(self.volume) ? 1 : 0) + (has(self.s3) ? 1 : 0) <= 1'
                description: Where models are kept; a volume if left out.
              training:
                properties:
                  image:
                    maxLength: 1024
                    type: string
                    description: Another image than the chart's, such as one built for CUDA.
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          maxLength: 32
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: As in a container.
                        maxProperties: 16
                        type: object
                      limits:
                        additionalProperties:
                          maxLength: 32
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: As in a container.
                        maxProperties: 16
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Replaces the default. Threads follow the CPU limit, or else the request.
                  labels:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: For the pods and their Job or Deployment.
                    maxProperties: 64
                    type: object
                  annotations:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: For the pods.
                    maxProperties: 64
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: As in a pod.
                    maxProperties: 64
                    type: object
                  tolerations:
                    description: As in a pod.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                    maxItems: 64
                    type: array
                  affinity:
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a pod.
                    type: object
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: As in a pod.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: As in a pod.
                  securityContext:
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Replaces the pod's default `fsGroup`. On OpenShift, set it to `{}`.
                  maxJobs:
                    description: The most Jobs that run at once.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  machinesPerJob:
                    description: The most machines that share a Job.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  timeout:
                    description: How long a Job may take.
                    maxLength: 32
                    pattern: ^([0-9]+|(([0-9]+)(ms|s|m|h|d|w))+)$
                    x-kubernetes-int-or-string: true
                  historyLimit:
                    description: Models kept for each Machine to roll back to.
                    maximum: 50
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The training Jobs.
              serving:
                properties:
                  image:
                    maxLength: 1024
                    type: string
                    description: Another image than the chart's, such as one built for CUDA.
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          maxLength: 32
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: As in a container.
                        maxProperties: 16
                        type: object
                      limits:
                        additionalProperties:
                          maxLength: 32
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: As in a container.
                        maxProperties: 16
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Replaces the default. Threads follow the CPU limit, or else the request.
                  labels:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: For the pods and their Job or Deployment.
                    maxProperties: 64
                    type: object
                  annotations:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: For the pods.
                    maxProperties: 64
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: As in a pod.
                    maxProperties: 64
                    type: object
                  tolerations:
                    description: As in a pod.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                    maxItems: 64
                    type: array
                  affinity:
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a pod.
                    type: object
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: As in a pod.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: As in a pod.
                  securityContext:
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Replaces the pod's default `fsGroup`. On OpenShift, set it to `{}`.
                  replicas:
                    description: Servers. Each holds the whole Fleet.
                    maximum: 20
                    minimum: 1
                    type: integer
                  tokenSecretName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A Secret whose key `token` opens the API. Left out, the operator makes one.
                  metricLabels:
                    description: Machine labels to copy onto metrics.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The servers.
            required:
            - sources
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: two sources share a name
              rule: self.sources.all(a, self.sources.exists_one(b, a.name == b.name))
            description: What is asked for.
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
              url:
                type: string
                description: The API and web page, from inside the cluster.
              tokenSecret:
                type: string
                description: The Secret whose key `token` opens the API.
              machines:
                description: Machines in the Fleet.
                type: integer
              readyMachines:
                description: Those that are Ready.
                type: integer
              servers:
                description: Server pods that are ready.
                type: integer
            type: object
            description: What has come of it.
            default:
              observedGeneration: -1
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 40 && !self.metadata.name.contains('.')
          message: a Fleet's name has at most 40 characters, and no dots
