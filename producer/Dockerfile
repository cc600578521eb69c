FROM python:3.12-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY nbstream nbstream
RUN pip install --no-cache-dir -c constraints.txt . && rm -r nbstream
COPY producer producer
RUN useradd --create-home nbstream
USER nbstream
CMD ["python", "-m", "producer"]
