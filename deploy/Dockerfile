# Build from the top of the repository: docker build --file deploy/Dockerfile --tag stepwatch .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
RUN python -m venv /opt/stepwatch
COPY pyproject.toml requirements.txt README.md ./
COPY bot bot
# pip also compiles the bytecode, which a read-only root filesystem could not cache.
RUN /opt/stepwatch/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM ${BASE}
RUN useradd --uid 65532 --user-group --no-create-home --home-dir /tmp stepwatch \
    && install --directory --owner 65532 --group 65532 /var/lib/stepwatch
COPY --from=build /opt/stepwatch /opt/stepwatch
ENV PATH=/opt/stepwatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    STEPWATCH_HTTP_PORT=8080
# The SQLite file goes into the working folder.
WORKDIR /var/lib/stepwatch
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["stepwatch"]
CMD ["run"]
