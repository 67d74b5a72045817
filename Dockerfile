ARG BASE_IMAGE=python:3.12-slim

# The list of dependencies stands alone, so that only a change to it installs them again.
FROM ${BASE_IMAGE} AS requirements
COPY pyproject.toml /source/
RUN python -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

FROM ${BASE_IMAGE} AS wheel
COPY pyproject.toml README.md /source/
COPY model_runtime /source/model_runtime
COPY operator /source/operator
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM ${BASE_IMAGE}
# For a GPU, name a CUDA index, such as https://download.pytorch.org/whl/cu130.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /build/
RUN pip install --no-cache-dir --index-url "${TORCH_INDEX}" --constraint /build/constraints.txt torch
COPY --from=requirements /requirements.txt /build/
RUN pip install --no-cache-dir --constraint /build/constraints.txt --requirement /build/requirements.txt
COPY --from=wheel /wheel /build/
RUN pip install --no-cache-dir --no-deps /build/*.whl
# The root file system is read-only in a pod, and the user has no entry in /etc/passwd.
ENV HOME=/tmp USER=tagwatch NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["tagwatch-pod"]
