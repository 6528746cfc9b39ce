"""The rows of a user's own Cypher."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import orjson

from synapse.errors import InputError
from synapse_graph.reader import GraphReader


class QueryRows(Iterator[dict[str, Any]]):
    """Each row as a dict, as it arrives. Closing this, or dropping it, ends the query.

    Attributes:
        columns: The names of the columns, known even if there is no row.
    """

    def __init__(self, graph: GraphReader, cypher: str, parameters: Mapping[str, Any]) -> None:
        if not isinstance(cypher, str) or not cypher.strip():
            raise InputError("Give a query, such as: MATCH (c:Concept) RETURN c.name LIMIT 5")
        try:  # what both engines take, and NumPy's values as Python's
            plain = orjson.loads(orjson.dumps(dict(parameters), option=orjson.OPT_SERIALIZE_NUMPY))
        except TypeError as error:
            raise InputError(f"A parameter must be like JSON. {error}.") from None
        self._rows = graph.stream(cypher, plain)
        self.columns: list[str] = next(self._rows)
        if len(set(self.columns)) < len(self.columns):
            self.close()
            raise InputError("Two columns have the same name. Rename one with AS.")

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self.columns, next(self._rows), strict=True))

    def close(self) -> None:
        self._rows.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
