"""--check, for any command that reads logs or topics."""

import sys
from argparse import Namespace

from streamproc.cli.options import read_sources, read_topics, with_registry
from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError, UsageError
from streamproc.settings import Rules, Services
from streamproc.settings.lookup import read_settings


def run(arguments: Namespace) -> int:
    """Describe each file that the command would read, or else each topic. The status is that of the worst."""
    from streamproc.logs.check import check_file, check_topic

    topics = [] if getattr(arguments, "logs", None) else read_topics(arguments)
    try:
        files = read_sources(arguments) if hasattr(arguments, "logs") else []
    except UsageError:
        if not topics:
            raise
        files = []
    reports = (check_file(source) for source in files)
    if not files:
        import asyncio

        from streamproc.kafka.sample import sample_topics
        from streamproc.sources.topics import TopicSource

        services = read_settings(arguments, Services)
        topics = topics or [TopicSource(services.topic(role)) for role in ("votes", "likes", "activity")]
        samples = asyncio.run(sample_topics(services, topics))
        zone = read_settings(arguments, Rules).timezone
        framed = with_registry(arguments)
        reports = (check_topic(topic, framed(topic.decode), samples[topic.topic], zone) for topic in topics)
    faults: list[StreamprocError] = []
    for lines, fault in reports:
        tell([*lines, ""], sys.stdout)
        faults += [fault] if fault else []
    if faults:
        raise type(faults[0])("\n".join(map(str, faults)))
    return 0
