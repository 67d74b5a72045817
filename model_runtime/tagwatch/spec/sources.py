"""Where readings come from: a Fleet's `sources`, and a Machine's `source`."""

import codecs
import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from tagwatch.spec.base import Name, NoRetrain, Spec, Tag, Text
from tagwatch.spec.durations import Duration, Moment, PositiveDuration

PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")
_PROMQL_STRING = re.compile(r"""(=~|!~)?\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*)""")


def _without_credentials(url: str) -> str:
    if "@" in urlsplit(url).netloc:
        raise ValueError("the address holds a user or a password; move them into the Secret")
    return url


HttpUrl = Annotated[
    str, Field(pattern=r"^https?://[^\s/?#]+[^\s?#]*$", max_length=1024), AfterValidator(_without_credentials)
]
BucketUrl = Annotated[str, Field(pattern=r"^s3://[a-z0-9][-a-z0-9.]*(/.*)?$", max_length=1024)]
SecretName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]
_S3_SECRET = "A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, for a private CA, `ca.crt`."
_HTTP_SECRET = "A Secret with `token`, or `username` and `password`; and, for a private CA, `ca.crt`."


class Bucket(Spec):
    url: BucketUrl = Field(description="`s3://bucket/prefix`.")
    endpoint: HttpUrl | None = Field(None, description="The server, if it is not Amazon's.")
    region: Text = Field("us-east-1", description="The bucket's region.")
    secret_name: SecretName | None = Field(None, description=_S3_SECRET)


class Files(Spec):
    choice = ("claim_name", "url")

    claim_name: Text | None = Field(None, description="The volume claim that holds the files.")
    url: BucketUrl | None = Field(None, description="Or the `s3://bucket/prefix` that holds them.")
    endpoint: HttpUrl | None = Field(None, description="With `url`: the server, if it is not Amazon's.")
    region: Annotated[Text, NoRetrain] = Field("us-east-1", description="With `url`: the bucket's region.")
    secret_name: Annotated[SecretName | None, NoRetrain] = Field(None, description=_S3_SECRET)


class Prometheus(Spec):
    url: HttpUrl = Field(description="The server, such as `http://prometheus.monitoring:9090`.")
    query: Text = Field(
        description='PromQL that gives one series for a tag, such as `reading{tag="${tag}",pump="${pump}"}`. '
        "Any placeholder but `${tag}` is filled from the Machine's `source.where`."
    )
    step: PositiveDuration | None = Field(
        None, description="The time between readings. Left out: 1m, or a Machine's `resolution` if shorter."
    )
    secret_name: Annotated[SecretName | None, NoRetrain] = Field(None, description=_HTTP_SECRET)

    @field_validator("query")
    @classmethod
    def _check_placeholders(cls, query: str) -> str:
        """A Machine's value can be escaped only inside double quotes, and only if it is not a pattern."""

        def drop_if_safe(match: re.Match[str]) -> str:
            return "" if match[2].startswith('"') and not match[1] and "\\${" not in match[2] else match[0]

        if "${tag}" not in query:
            raise ValueError(
                'the query must contain ${tag}, like reading{tag="${tag}"} or {__name__="${tag}"}'
            )
        if unsafe := PLACEHOLDER.search(_PROMQL_STRING.sub(drop_if_safe, query)):
            raise ValueError(f'put {unsafe[0]} in double quotes, after = and not =~: {{label="{unsafe[0]}"}}')
        return query


class Postgres(Spec):
    host: Text = Field(description="The server's name or address.")
    port: int = Field(5432, ge=1, le=65535, description="The server's port.")
    database: Tag = Field(description="The database.")
    table: Tag = Field(description="A table or view, wide or long; `schema.table` outside the search path.")
    time_column: Tag = Field("time", description="A `timestamptz`, `timestamp` or `date` column.")
    tag_column: Tag | None = Field(None, description="For a long table: the column that names the tag.")
    value_column: Tag = Field("value", description="For a long table: the column that holds the reading.")
    quality_column: Tag | None = Field(None, description="A column to hold against `source.goodQuality`.")
    ssl_mode: Annotated[
        Literal["disable", "prefer", "require", "verify-ca", "verify-full"] | None, NoRetrain
    ] = Field(None, description="Left out: `verify-full` if the Secret has `ca.crt`, and else `prefer`.")
    secret_name: Annotated[SecretName | None, NoRetrain] = Field(
        None, description="A Secret with `username`, `password` and, for a private CA, `ca.crt`."
    )


class Influxdb(Spec):
    url: HttpUrl = Field(description="A server that answers InfluxQL at `/query`.")
    database: Tag = Field(description="The database.")
    retention_policy: Tag | None = Field(None, description="Left out: the database's default.")
    measurement: Tag = Field(description="The measurement.")
    tag_key: Tag | None = Field(
        None, description="The InfluxDB tag that names the sensor. Left out, each sensor is a field."
    )
    field: Tag = Field("value", description="With `tagKey`: the field that holds the reading.")
    secret_name: Annotated[SecretName | None, NoRetrain] = Field(None, description=_HTTP_SECRET)


class Simulated(Spec):
    interval: PositiveDuration | None = Field(
        None, description="The time between readings. Left out: the Machine's `resolution`, or else 1m."
    )
    stops: bool = Field(True, description="Whether machines stop now and then.")


class Source(Spec):
    choice = ("files", "prometheus", "postgres", "influxdb", "simulated")
    choice_required = True

    name: Name = Field(description="What Machines call this source.")
    files: Files | None = Field(None, description="CSV, TSV or Parquet files, on a volume or on S3.")
    prometheus: Prometheus | None = Field(None, description="Prometheus, or a server with its query API.")
    postgres: Postgres | None = Field(None, description="A table in PostgreSQL or TimescaleDB.")
    influxdb: Influxdb | None = Field(None, description="A measurement in InfluxDB.")
    simulated: Simulated | None = Field(None, description="Believable machines, made from name and time.")
    timeout: PositiveDuration = Field(Duration.parse("1m"), description="How long to wait for one answer.")
    lateness: Duration | None = Field(
        None,
        description="How long live scoring waits for a row's late readings. Left out: one row, at most 1m.",
    )

    @model_validator(mode="after")
    def _check_endpoint(self) -> Self:
        if self.files and self.files.endpoint and not self.files.url:
            raise ValueError("files.endpoint needs files.url, such as s3://bucket/prefix")
        return self

    @property
    def secret_name(self) -> str | None:
        name: str | None = getattr(getattr(self, self.chosen or ""), "secret_name", None)
        return name

    def identity(self) -> dict[str, Any]:
        """What decides which readings this source gives. It enters the training hash; credentials do not."""
        kind = self.chosen or ""
        settings: Spec = getattr(self, kind)
        fields = type(settings).model_fields.values()
        left_out = {field.alias for field in fields if NoRetrain in field.metadata}
        return {kind: {key: value for key, value in settings.document().items() if key not in left_out}}


def _number_as_text(given: Any) -> Any:
    return str(given) if type(given) is int else given


Code = Annotated[Text, BeforeValidator(_number_as_text)]


class Fault(Spec):
    kind: Literal["step", "wear", "frozen", "dead", "relation"] = Field(
        description="A `step` shifts the tag, `wear` shifts it more and more, a `frozen` tag repeats one "
        "value, a `dead` one gives none, and with `relation` it keeps its range but leaves the others."
    )
    tag: Tag = Field(description="The tag that goes wrong.")
    start: Moment = Field(description="When the fault begins.")
    end: Moment | None = Field(None, description="When it is repaired; never, if left out.")
    size: float = Field(0.3, description="For `step` and `wear`: the shift, as a share of the tag's range.")
    over: PositiveDuration = Field(
        Duration.parse("30d"), description="How long `wear` takes to reach `size`."
    )


class MachineSource(Spec):
    name: Annotated[Name | None, NoRetrain] = Field(
        None, description="One of the Fleet's sources; may be left out when it has only one."
    )
    path: Text | None = Field(None, description="For `files`: a file or a glob below the source's root.")
    where: dict[Tag, Code] = Field(
        {}, max_length=16, description="Columns and values that pick this machine."
    )
    timezone: Text | None = Field(
        None, description="The zone of times that state none, such as `Europe/Oslo`. Left out: UTC."
    )
    time_column: Tag | None = Field(None, description="Left out, it is found by its name or its content.")
    time_format: Text | None = Field(
        None,
        description="A `strptime` pattern such as `%d/%m/%Y %H:%M`; or `s`, `ms`, `us` or `ns` since 1970; "
        "or `excel`; or `rows`, to number the rows instead. Left out, it is found from the times.",
    )
    day_first: bool | None = Field(None, description="Whether 03/04/2026 is in April, where no date tells.")
    header: bool = Field(True, description="False if no line names the columns; they are then 1, 2, 3...")
    columns: list[Tag] = Field([], max_length=4096, description="With `header: false`: the columns' names.")
    delimiter: str | None = Field(
        None, min_length=1, max_length=1, description="Left out: a comma, semicolon, tab or bar, as found."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where no number tells.")
    encoding: Text = Field("utf-8", description="The files' encoding, such as `cp1252` or `utf-16`.")
    tag_column: Tag | None = Field(None, description="For a long file: the column that names the tag.")
    value_column: Tag | None = Field(None, description="For a long file: the column that holds the reading.")
    quality_column: Tag | None = Field(
        None, description="Left out: a column named `quality`, if there is one."
    )
    good_quality: list[Code] = Field(
        [],
        max_length=64,
        description="The quality codes of usable readings. Left out: `Good...`, `OK` and 192.",
    )
    faults: Annotated[list[Fault], NoRetrain] = Field(
        [], max_length=64, description="For `simulated`: what goes wrong, and when."
    )

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str | None) -> str | None:
        if path and (path.startswith("/") or ".." in PurePosixPath(path).parts or "\0" in path):
            raise ValueError(
                f"{path!r} leaves the source's root; give a path below it "
                "(on the command line, --data sets the root)"
            )
        return path

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        if name and "${" not in name:
            try:
                ZoneInfo(name)
            except (KeyError, ValueError, OSError):
                raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Oslo") from None
        return name

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "text".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not an encoding; use one such as cp1252 or utf-16") from None
        return codecs.lookup(name).name

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter and (not delimiter.isascii() or delimiter in '\r\n"\0'):
            raise ValueError("use one ASCII character other than a quote or a line end")
        return delimiter

    def check(self, source: Source) -> None:
        """Raise ValueError, naming the field, if these settings do not suit that kind of source."""
        if source.files and not self.path:
            raise ValueError("spec.source.path: name the file or glob that holds this machine's readings")
        if self.columns and self.header:
            raise ValueError("spec.source.columns: this names columns that have no header; add header: false")
        if self.faults and not source.simulated:
            raise ValueError("spec.source.faults: only a simulated source makes faults; remove the field")
        if source.prometheus:
            needed = set(PLACEHOLDER.findall(source.prometheus.query)) - {"tag"}
            if needed != self.where.keys():
                wanted = ", ".join(sorted(needed)) or "nothing"
                raise ValueError(f"spec.source.where: the Fleet's query needs values for {wanted}")
