"""What all spec models share: camelCase names, no unknown fields, and errors that read well."""

from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tagwatch.errors import SpecError, suggestion

MAX_TAGS = 2000

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=63)]
Tag = Annotated[str, Field(min_length=1, max_length=256)]
Text = Annotated[str, Field(max_length=1024)]


class NoRetrain:
    """Marks a field, through `Annotated`, whose change leaves the trained model as it is."""


class Spec(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=False,  # reading the source would slow every start
        defer_build=True,
    )

    # Sibling fields of which at most one may be set (exactly one, with `choice_required`).
    choice: ClassVar[tuple[str, ...]] = ()
    choice_required: ClassVar[bool] = False
    # Further CEL rules for the CRD, as (rule, message). Each is checked in Python too.
    rules: ClassVar[tuple[tuple[str, str], ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.__pydantic_fields__.items()]
        for key in given:
            if key not in known:
                raise ValueError(f"unknown field {key!r}; {suggestion(str(key), known)}")
        # `linear:` with nothing after it chooses that detector; any other null is a field left out.
        return {
            key: {} if value is None else value
            for key, value in given.items()
            if value is not None or key in cls.choice
        }

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if not self.choice:
            return self
        chosen = [name for name in self.choice if getattr(self, name) is not None]
        if len(chosen) > 1:
            raise ValueError(f"{' and '.join(chosen)} are both set; keep one")
        if self.choice_required and not chosen:
            raise ValueError(f"set one of {', '.join(self.choice)}")
        return self

    @property
    def chosen(self) -> str | None:
        """Which of the `choice` fields is set."""
        return next((name for name in self.choice if getattr(self, name) is not None), None)

    def document(self) -> dict[str, Any]:
        """The fields that were set, as they are written in YAML."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)


S = TypeVar("S", bound=Spec)


def parse(model: type[S], document: Any, path: str = "spec") -> S:
    """Validate a document, raising a `SpecError` that names each wrong field."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = [_describe(path, problem) for problem in error.errors(include_url=False)[:5]]
        raise SpecError("; ".join(problems)) from None


def _describe(path: str, problem: Any) -> str:
    place = path + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    place = place.lstrip(".")
    given = problem["input"]
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this field is required"
    else:
        message = problem["msg"].removeprefix("Input ").removeprefix("String ")
        if problem["type"] in ("model_type", "dict_type"):
            message = "should be a mapping of fields"
        if isinstance(given, str | int | float):
            message += f", not {given!r:.80}"
    return f"{place}: {message}" if place else message
