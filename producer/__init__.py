"""The producer service of docker-compose.yml."""
