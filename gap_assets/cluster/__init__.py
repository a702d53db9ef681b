"""The same definitions on Celery workers, with Redis and PostgreSQL. Needs the `celery` extra."""
