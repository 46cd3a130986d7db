from e2e.conftest import data

__all__ = ["data"]
