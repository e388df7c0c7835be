"""Giving posts an `embedding` from their text, with an ONNX sentence model. This needs the `text` extra."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from streamproc.errors import StreamprocError
from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.events.types import MAX_DIMENSIONS
from streamproc.events.vectors import as_characters

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # fastest first
_TOKENS, _CHARACTERS = 64, 1000  # of the start of a text


def _model_file(name: str, choices: tuple[str, ...]) -> str:
    """The first of these files that a folder, or else the hub's model of this name, has."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for choice in choices:
        if not Path(name).is_dir():
            try:
                return hf_hub_download(name, choice)
            except RemoteEntryNotFoundError:
                continue
        if (Path(name) / choice).is_file():
            return str(Path(name) / choice)
    raise FileNotFoundError(f"it has no {' or '.join(choices)}")


class TextModel:
    """A sentence model from the Hugging Face hub, or from a folder with the same files."""

    def __init__(self, name: str) -> None:
        if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
            raise StreamprocError(
                "--text-model needs the `text` extra. In the project's folder, run: pip install '.[text]'"
            )
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            tokenizer = Tokenizer.from_file(_model_file(name, ("tokenizer.json",)))
            tokenizer.padding, tokenizer.truncation = None, Truncation(_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(_model_file(name, _WEIGHTS), options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.embed("A first try.")
        except Exception as error:  # these libraries share no narrower class
            raise StreamprocError(
                f"--text-model {name} cannot be loaded: {str(error).strip().partition(chr(10))[0]}. "
                "Give a folder or a model on the Hugging Face hub with ONNX weights, such as Xenova/all-MiniLM-L6-v2"
            ) from None

    def embed(self, text: str) -> str:
        """The mean of the tokens' vectors, as a table holds it. Each text runs alone, so no other can change it."""
        ids = np.array([self._tokenizer.encode(text[:_CHARACTERS]).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return as_characters(vectors.reshape(-1, vectors.shape[-1]).mean(axis=0)[:MAX_DIMENSIONS]) or ""

    def __call__(self, events: Events) -> Events:
        """The same events, with an embedding on each post that has text and lacks one."""
        places = events.rows["detail"][events.rows["detail"] >= 0]
        has_text, has_own = (events.details[name][places] & SIZE_MASK != 0 for name in ("text", "embedding"))
        places = places[has_text & ~has_own]
        if not len(places):
            return events
        made = [self.embed(text.decode()) for text in events.texts(events.details["text"][places])]
        sizes, details = np.array(list(map(len, made))), events.details.copy()
        details["embedding"][places] = (len(events.strings) + sizes.cumsum() - sizes) << SIZE_BITS | sizes
        return Events(events.rows, details, np.append(events.strings, np.frombuffer("".join(made).encode(), np.uint8)))


@cache
def embedder(name: str | None) -> Callable[[Events], Events]:
    """What `--text-model` does to a batch of events: with no name, nothing."""
    return TextModel(name) if name else lambda events: events
