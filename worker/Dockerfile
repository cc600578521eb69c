FROM python:3.12-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY nbstream nbstream
RUN pip install --no-cache-dir -c constraints.txt . && rm -r nbstream
COPY worker worker
RUN useradd --create-home nbstream
USER nbstream
# Compile the inner loops now, rather than at each start of a container.
RUN python -c "from nbstream.engine.warm_up import warm_up; warm_up()"
CMD ["python", "-m", "worker"]
