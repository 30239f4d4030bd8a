"""A tool's JSON Schema as every provider takes it. Calls are still checked against the tool's own."""

from collections import Counter
from typing import Any

from playfilo.history.entries import as_list, as_object, as_text
from playfilo.history.jsontext import JsonObject

_ONE_SCHEMA = (
    "items",
    "additionalItems",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
)
_LISTS = ("prefixItems", "anyOf", "oneOf", "allOf")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_MAX_MERGED_DEPTH = 4


def portable(schema: JsonObject) -> JsonObject:
    """Draft 2020-12, which Claude insists on, with a plain object at the top, which all do."""
    modern = _modern(schema)
    return {"type": "object", "properties": {}} | _flat(modern, modern, _MAX_MERGED_DEPTH) | {"type": "object"}


def _modern(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    new = {key: value for key, value in schema.items() if key != "$schema"}
    if isinstance(new.get("items"), list):  # A tuple, up to draft 2019-09.
        new["prefixItems"], rest = new["items"], new.pop("additionalItems", True)
        new["items"] = as_object(rest)
        if rest is False:
            new["maxItems"] = min(len(new["prefixItems"]), new.get("maxItems") or len(new["prefixItems"]))
    elif "array" in (as_list(new.get("type")) or [new.get("type")]):
        new.setdefault("items", {})  # OpenAI refuses an array without.
    for bound in ("minimum", "maximum"):  # In draft 4 these were flags.
        flag = f"exclusive{bound.title()}"
        if isinstance(new.get(flag), bool) and new.pop(flag) and bound in new:
            new[flag] = new.pop(bound)
    if not isinstance(new.get("required", []), list):
        del new["required"]
    for key, value in new.items():
        if key in _ONE_SCHEMA:
            new[key] = _modern(value)
        elif key in _LISTS:
            new[key] = [_modern(each) for each in as_list(value)]
        elif key in _MAPS:
            new[key] = {name: _modern(each) for name, each in as_object(value).items()}
    return new


def _flat(schema: JsonObject, root: JsonObject, depth: int) -> JsonObject:
    """One object that has the properties of all the forms that the schema allows."""
    flat = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf", "allOf")}
    if flat == schema or not depth:
        return flat

    def parts(*schemas: Any) -> list[JsonObject]:
        return [_flat(as_object(each), root, depth - 1) for each in schemas]

    always = [flat, *parts(_referred(schema, root), *schema.get("allOf", []))]
    forms = parts(*schema.get("anyOf", []), *schema.get("oneOf", []))
    properties: dict[str, list[Any]] = {}
    for part in [*always, *forms]:
        for name, each in part.get("properties", {}).items():
            properties.setdefault(name, []).extend([] if each in properties.get(name, []) else [each])
    demands = Counter(name for form in forms for name in dict.fromkeys(map(str, form.get("required", []))))
    required = [str(name) for part in always for name in part.get("required", [])]
    required += [name for name, times in demands.items() if times == len(forms)]
    flat["properties"] = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in properties.items()}
    flat["required"] = list(dict.fromkeys(required))
    if any(form.get("required") for form in forms):
        choice = f"Give the arguments of one of these forms: {' or '.join(map(_in_words, forms))}."
        flat["description"] = f"{flat.get('description', '')} {choice}".strip()
    return flat


def _referred(schema: JsonObject, root: JsonObject) -> Any:
    anchor, *steps = (as_text(schema.get("$ref")) or "").split("/")
    found: Any = root if anchor == "#" and steps else None
    for step in steps:
        found = as_object(found).get(step)
    return found


def _in_words(form: JsonObject) -> str:
    fixed = {name: each["const"] for name, each in form.get("properties", {}).items() if "const" in as_object(each)}
    names = map(str, form.get("required", []))
    return f"({', '.join(f'{name}={fixed[name]}' if name in fixed else name for name in names)})"
