# The service, for models without a PyTorch encoder. For one with it, build with --build-arg EXTRAS=serve,encoders.
FROM python:3.11-slim
ARG EXTRAS=serve,onnx

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]" \
    && useradd --create-home --uid 10001 farz

USER farz
WORKDIR /home/farz
# This prepares the red flags and the built-in model now, and not at each start.
RUN farz predict builtin --text "صداع"

EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://localhost:8000/healthz')"]
ENTRYPOINT ["farz"]
CMD ["serve", "builtin", "--host", "0.0.0.0"]
