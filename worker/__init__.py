"""The worker service of docker-compose.yml."""
