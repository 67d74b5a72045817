"""From pydantic's JSON Schema to the structural schema of a CRD."""

from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from tagwatch.spec.base import Spec
from tagwatch_operator.resources import Json

KEEP_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
RULES = "x-kubernetes-validations"

_SAME = {"type", "enum", "format", "pattern", "minimum", "maximum", "required", "description", "nullable"}
_SAME |= {f"{bound}{what}" for bound in ("min", "max") for what in ("Length", "Items", "Properties")}
_SAME |= {KEEP_UNKNOWN, RULES, "x-kubernetes-int-or-string"}
# The API server would fill a default in, and so hide the Fleet's. Keys are checked by the operator.
_DROPPED = {"title", "default", "propertyNames"}


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        if issubclass(model, Spec):
            # Under Helm a misspelt field would be dropped with only a warning. Kept, the operator reports it.
            result[KEEP_UNKNOWN] = True
            if rules := [*model.rules, *_choice_rules(model)]:
                result[RULES] = [{"rule": rule, "message": message} for rule, message in rules]
            for name in map(to_camel, model.choice):
                if "$ref" in str(
                    result["properties"][name]
                ):  # `linear:` with nothing after it is a choice too
                    result["properties"][name]["nullable"] = True
        return result


def _choice_rules(model: type[Spec]) -> list[tuple[str, str]]:
    if not model.choice:
        return []
    names = list(map(to_camel, model.choice))
    count = " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in names)
    return [(f"{count} <= 1", f"set only one of {', '.join(names)}")]


def inlined(model: type[BaseModel]) -> Json:
    """The model's JSON Schema with no references, and with optional fields as their plain type."""
    whole = model.model_json_schema(schema_generator=_WithRules)
    definitions = whole.pop("$defs", {})

    def inline(node: Json) -> Json:
        node = dict(node)
        if "$ref" in node:
            return inline(definitions[node.pop("$ref").rpartition("/")[2]] | node)
        options = [option for option in node.get("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1:
            del node["anyOf"]
            return inline(options[0] | node)
        if "properties" in node:
            node["properties"] = {name: inline(field) for name, field in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = inline(node[key])
        return node

    return inline(whole)


def structural(node: Json, path: str) -> Json:
    """Raises on a keyword that it does not know, rather than let a check go missing."""
    result: Json = {}
    for key, value in node.items():
        if key in _SAME:
            result[key] = " ".join(value.split()) if key == "description" else value
        elif key == "properties":
            result[key] = {name: structural(field, f"{path}.{name}") for name, field in value.items()}
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            result[key] = structural(value, f"{path}[]")
        elif key == "additionalProperties":
            result |= {KEEP_UNKNOWN: True} if value else {}
        elif key == "const":
            result["enum"] = [value]
        elif key in ("exclusiveMinimum", "exclusiveMaximum"):
            result |= {key: True, key.removeprefix("exclusive").lower(): value}
        elif key == "anyOf":
            result |= _either(value, path)
        elif key not in _DROPPED:
            raise NotImplementedError(f"{path}: {key} has no counterpart in a CRD")
    return result


def _either(options: list[Any], path: str) -> Json:
    if {option.get("type") for option in options} - {"null"} != {"integer", "string"}:
        raise NotImplementedError(f"{path}: a CRD has no unions, but for an integer or a string")
    return {"x-kubernetes-int-or-string": True}
