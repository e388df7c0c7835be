"""The OpenAPI document, generated from the routes and their types."""

import inspect
from typing import Any, get_args

import msgspec

from streamproc.events.records import ItemRecord
from streamproc.events.types import Event
from streamproc.web.guard import PROBES
from streamproc.web.routes import Problem, Route

_MEANINGS = {
    200: "Done.",
    207: "The good events were published, and the bad ones are named.",
    400: "A parameter, a header or the JSON is malformed.",
    401: "The server has a token, and this request lacks it.",
    403: "The host name or origin is not allowed, or the token may only read.",
    404: "No open item has this id.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    422: "Every event was bad.",
    503: "Kafka is unreachable, or the server is starting or full. Try again.",
}
_EXAMPLE = {"type": "vote", "user": "ada", "item": "42", "value": 1, "ts": "2025-03-01T12:00:00Z"}


def document(routes: list[Route]) -> dict[str, Any]:
    """Describe the routes in OpenAPI 3.1."""
    body = Event | list[Event]
    types = [body, Problem, *get_args(ItemRecord)]
    types += [shape for route in routes for shape in route.answers.values() if shape]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    content = {shape: {"application/json": {"schema": schema}} for shape, schema in zip(types, schemas, strict=True)}
    content[body]["application/json"]["example"] = _EXAMPLE
    content[None] = {"text/event-stream": {"schema": {"type": "string"}}}
    paths = {}
    for route in routes:
        summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
        refusals = [503] if route.path in PROBES else [400, 401, 403, 503]
        refusals += [408, 413, 415] if route.method == "POST" else []
        answers = route.answers | dict.fromkeys(refusals, Problem)
        operation = {
            "operationId": route.handler.__name__,
            "summary": summary,
            "description": description,
            "parameters": _parameters(route),
            "responses": {
                str(status): {"description": _MEANINGS[status], "content": content[shape]}
                for status, shape in sorted(answers.items())
            },
        }
        if route.method == "POST":
            operation["requestBody"] = {"required": True, "content": content[body]}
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
    if route.query:
        shape = msgspec.json.schema_components([route.query])[1][route.query.__name__]
        parameters += [
            {"name": name, "in": "query", "required": name in shape["required"], "schema": schema}
            for name, schema in shape["properties"].items()
        ]
    return parameters
