import pytest

from tests.integration.conftest import launch, serve  # noqa: F401


@pytest.fixture
def stocked(db, fresh_store):
    from .library.rows import stock

    stock()


@pytest.fixture
def ask(client, stocked, request):
    """Posts a query to the test module's `ENDPOINT`."""

    def ask(query, **variables):
        body = {"query": query, "variables": variables}
        response = client.post(request.module.ENDPOINT, body, "application/json")
        assert response.status_code in (200, 400)
        return response.json()

    return ask
