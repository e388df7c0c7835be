# From the repository's root: docker build -f deploy/Dockerfile -t streamproc:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY streamproc streamproc
RUN python -m venv /opt/streamproc \
    && /opt/streamproc/bin/pip install --no-cache-dir -c constraints.txt ".[aws,registry,sql]"

FROM python:3.11-slim
COPY --from=build /opt/streamproc /opt/streamproc
ENV PATH=/opt/streamproc/bin:$PATH NUMBA_CACHE_DIR=/var/cache/streamproc PYTHONUNBUFFERED=1
# numba trusts its cache only while the sources' times are unchanged, and image layers round those to seconds.
RUN find /opt/streamproc/lib/python3.11/site-packages/streamproc -name '*.py' -exec touch -d 2025-01-01 {} + \
    && python -m compileall -q /opt/streamproc/lib/python3.11/site-packages/streamproc \
    && useradd --uid 10001 --create-home streamproc \
    && install -d -o streamproc /var/cache/streamproc
USER 10001
WORKDIR /home/streamproc
# Compile now, so that a worker need not. The tiny replay adds the code for likes.
RUN python -c "from streamproc.engine import compile_kernels; compile_kernels()" \
    && streamproc simulate --events 2000 --seed 1 --kind mixed --out /tmp/warm.jsonl \
    && streamproc replay /tmp/warm.jsonl --finish --out /tmp/warm.out --profiles /tmp/warm.profiles \
    && rm /tmp/warm.*
ENTRYPOINT ["streamproc"]
CMD ["run"]
