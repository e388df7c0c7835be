"""How a table holds each event field. That follows from the field's type in `types.py`."""

from enum import Enum
from typing import Literal, get_type_hints

from streamproc.events.times import NEVER
from streamproc.events.types import EVENT_TYPES, Id, Position, Switch, Time, Vector


class Form(Enum):
    """What the integer in a table's cell means."""

    ID = "a span"
    TEXT = "a span, of any size"
    VECTOR = "a span, as `vectors.py` writes it"
    TIME = "microseconds"
    VALUE = "1, -1 or 0"
    POSITION = "itself"
    FLAG = "1 for true, and -1 for false"


ABSENT = {Form.ID: 0, Form.TEXT: 0, Form.VECTOR: 0, Form.TIME: NEVER, Form.VALUE: 1, Form.FLAG: 0, Form.POSITION: 0}

_TYPES = {
    Id: Form.ID,
    str: Form.TEXT,
    Vector: Form.VECTOR,
    Time: Form.TIME,
    Switch: Form.VALUE,
    Literal[-1, 0, 1]: Form.VALUE,
    bool: Form.FLAG,
    Position: Form.POSITION,
}
_FORMS = {hint | None: form for hint, form in _TYPES.items()}  # type: ignore[operator]

# A field of a type that is not listed above fails here, on import.
FORMS = {
    name: Form.TIME if name == "ts" else _FORMS[hint | None]
    for event_type in EVENT_TYPES
    for name, hint in get_type_hints(event_type, include_extras=True).items()
}
ROW_FIELDS = ("ts", "item", "user", "value")  # all that most votes and likes have
DETAIL_FIELDS = tuple(name for name in FORMS if name not in ROW_FIELDS)
SPAN_FIELDS = tuple(name for name, form in FORMS.items() if form in (Form.ID, Form.TEXT, Form.VECTOR))
TIME_FIELDS = tuple(name for name, form in FORMS.items() if form is Form.TIME)
