"""The OpenAPI document, generated from the routes and their types."""

import inspect
from typing import Any, get_args

import msgspec

from streamproc.events.records import ItemRecord, Score
from streamproc.web.exchange import Problem, Route
from streamproc.web.guard import PROBES

_MEANINGS = {
    200: "Done.",
    207: "The good events were published, and the bad ones are named.",
    400: "A parameter is unknown or repeated, or it, a header or the JSON is malformed.",
    401: "The server has a token, and this request lacks it.",
    403: "The host name or origin is not allowed, or the token may only read.",
    404: "Nothing is known by this id.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    422: "Every event was bad.",
    503: "Kafka is unreachable, or the server is starting or full. Try again.",
}
_EXAMPLES = {
    "/v1/events": {"type": "vote", "user": "ada", "item": "42", "value": 1, "ts": "2025-03-01T12:00:00Z"},
    "/v1/scores": {"items": ["42", "43"]},
}


def document(routes: list[Route]) -> dict[str, Any]:
    """Describe the routes in OpenAPI 3.1."""
    types = [Problem, *get_args(ItemRecord), *get_args(Score)]
    types += [shape for route in routes for shape in (route.body, *route.answers.values()) if shape]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    content: dict[Any, Any] = {
        shape: {"application/json": {"schema": schema}} for shape, schema in zip(types, schemas, strict=True)
    }
    content[None] = {"text/event-stream": {"schema": {"type": "string"}}}
    paths = {}
    for route in routes:
        summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
        refusals = [400, 503] if route.path in PROBES else [400, 401, 403, 503]
        refusals += [408, 413, 415] if route.method == "POST" else []
        answers = route.answers | dict.fromkeys(refusals, Problem)
        operation: dict[str, Any] = {
            "operationId": route.handler.__name__,
            "summary": summary,
            "description": description,
            "parameters": _parameters(route),
            "responses": {
                str(status): {"description": _MEANINGS[status], "content": content[shape]}
                for status, shape in sorted(answers.items())
            },
        }
        if route.body:
            content[route.body]["application/json"]["example"] = _EXAMPLES[route.path]
            operation["requestBody"] = {"required": True, "content": content[route.body]}
        paths[route.path] = {route.method.lower(): operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamproc", "version": "1", "summary": "Which new items will end up popular."},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _parameters(route: Route) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = []
    if "{id}" in route.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}})
    if route.answers[200] is None:
        parameters.append({"name": "Last-Event-ID", "in": "header", "schema": {"type": "string"}})
    shape = msgspec.json.schema_components([route.query])[1][route.query.__name__]
    return parameters + [
        {"name": name, "in": "query", "required": name in shape["required"], "schema": schema}
        for name, schema in shape["properties"].items()
    ]
