"""`--text-model`, with a real sentence model from the Hugging Face hub."""

import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from streamproc.cli.main import main
from streamproc.events.text_model import embedder
from tests.like_logs import START, table
from tests.meaning_logs import meaningful_log

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = ("The tax form is due again", "Look at this cute kitten!")  # equally long, so that only their meaning differs


def embedded(model, *posts):
    events = table([{"type": "post", "item": "a", "ts": START, **post} for post in posts])
    return [event.embedding for event in embedder(model)(events).objects()]


def test_a_text_has_one_embedding_by_name_or_folder_whatever_is_beside_it():
    (alone,) = embedded(MODEL, {"text": TEXTS[0]})
    folder = str(Path(hf_hub_download(MODEL, "tokenizer.json")).parent)
    others = [{"text": "很好吃 😀\0 " * 5000}, {"text": "Mine", "embedding": [1]}, {}]
    long, own, blank, again = embedded(folder, *others, {"text": TEXTS[0]})
    assert (len(long), own, blank, again) == (384, [63], None, alone)


@pytest.mark.parametrize("command", ["replay", "evaluate", "run"])
def test_a_folder_without_a_model_is_refused_with_a_remedy(command, tmp_path, capsys):
    (log := tmp_path / "log.jsonl").write_text(json.dumps(meaningful_log(1)[0]))
    assert main([command, *([] if command == "run" else [str(log)]), "--text-model", str(tmp_path)]) == 1
    assert "it has no tokenizer.json. Give a folder or a model" in capsys.readouterr().err


def test_a_worker_learns_from_the_text_as_a_replay_does(deploy):
    site, log = deploy(text_model=MODEL, horizon="1d"), meaningful_log(120, texts=TEXTS)
    log = [event for event in log if event["type"] != "like"]
    site.send(log)
    site.start()
    good = {event["item"] for event in log if event.get("text") == TEXTS[1]}
    for results in (site.results(), site.replay(log)):
        late = [made for made in results.records if made.get("revision") == 0 and int(made["item"]) >= 100]
        base = [[made["reasons"]["base"] for made in late if (made["item"] in good) == side] for side in (False, True)]
        assert min(base[1]) > max(base[0]) + 0.1
