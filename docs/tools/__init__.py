"""What keeps the manual true. `docs/refresh.py` and `tests/test_docs.py` use it."""
