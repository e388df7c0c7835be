"""Tells a site which of its new items will end up popular.

`Client` sends events and reads predictions and scores, and `replay` runs events through the engine with no servers.
"""

# Names are imported at first use, so that the command starts at once. So is `typing`, hence this stand-in.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from streamproc.api.client import Client, RejectedError
    from streamproc.api.notebook import Replay, replay
    from streamproc.errors import StreamprocError, UnreachableError, UsageError
    from streamproc.events.records import (
        LikeOutcome,
        LikePrediction,
        LikeScore,
        VoteOutcome,
        VotePrediction,
        VoteScore,
        Withdrawal,
    )
    from streamproc.events.types import Ban, Checkin, Delete, Follow, Forget, Hide, Like, Post, Vote
else:

    def __getattr__(name):
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'streamproc' has no attribute {name!r}")
        api = "api.notebook" if name.lower() == "replay" else "api.client"
        modules = (import_module(f"streamproc.{each}") for each in ("errors", "events.types", "events.records", api))
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]

    def __dir__():
        return __all__


__all__ = [
    "Ban",
    "Checkin",
    "Client",
    "Delete",
    "Follow",
    "Forget",
    "Hide",
    "Like",
    "LikeOutcome",
    "LikePrediction",
    "LikeScore",
    "Post",
    "RejectedError",
    "Replay",
    "StreamprocError",
    "UnreachableError",
    "UsageError",
    "Vote",
    "VoteOutcome",
    "VotePrediction",
    "VoteScore",
    "Withdrawal",
    "replay",
]
