"""The OpenAPI document as a page that works offline."""

from typing import Any

from stationcast.report.pages import Block, Facts, Page, Section, Table


def page(document: dict[str, Any]) -> Page:
    routes: list[Block] = []
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            facts = {
                f"{one['name']} ({one['in']})": _kind(one["schema"]) for one in route.get("parameters", ())
            }
            for media, body in route.get("requestBody", {}).get("content", {}).items():
                facts["body"] = f"{_kind(body['schema'])}, as {media}"
            for status, answer in route["responses"].items():
                kinds = [_kind(body["schema"]) for body in answer.get("content", {}).values()]
                facts[f"answer {status}"] = ", ".join(kinds) or answer["description"]
            routes.append(Section(f"{method.upper()} {path}", [route["description"], Facts(facts)]))
    bodies = [
        Section(name, [schema.get("description", ""), Table(_fields(schema))])
        for name, schema in document["components"]["schemas"].items()
    ]
    blocks = [document["info"]["description"], Section("Routes", routes), Section("Bodies", bodies)]
    return Page("stationcast HTTP API", blocks, "The same, for programs, is at /openapi.json")


def _fields(schema: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "Field": name,
            "Type": _kind(field),
            "Default": "required" if name in schema.get("required", ()) else field.get("default"),
            "Meaning": field.get("description", ""),
        }
        for name, field in schema["properties"].items()
    ]


def _kind(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_kind(schema['items'])}"
    return " | ".join(schema.get("enum", ())) or schema.get("type", "file")
