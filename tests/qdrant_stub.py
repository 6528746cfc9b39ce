"""A loopback stand-in for a Qdrant server: its REST API, answered by qdrant-client's local mode.

It has a server's limit on a request, and its statuses for a collection that exists or is missing.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from pydantic_core import to_json
from qdrant_client import models
from qdrant_client.local.qdrant_local import QdrantLocal

MAX_REQUEST_BYTES = 32 << 20


class RefusedError(Exception):
    """Its arguments are a status and the server's reason."""


class QdrantStub:
    def __init__(self):
        self.engine = QdrantLocal(":memory:")
        self.version = "1.20.2"
        self.searches = []  # every query that it was sent
        self.before = lambda method, path: None  # may wait, or raise `RefusedError`
        self._lock = threading.Lock()

    def __enter__(self):
        stub = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                try:
                    status, reply = 200, stub._reply(self.command, urlsplit(self.path).path, body)
                except RefusedError as error:
                    status, reply = error.args[0], {"status": {"error": error.args[1]}}
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(to_json(reply))

            do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = answer

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _reply(self, method, path, body):
        self.before(method, path)
        if len(body) > MAX_REQUEST_BYTES:
            raise RefusedError(400, f"Payload error: JSON payload ({len(body)} bytes) is too large")
        if path == "/":
            return {"title": "qdrant - vector search engine", "version": self.version}
        with self._lock:
            result = self._result(method, path.split("/")[1:], json.loads(body or "{}"))
        return {"status": "ok", "time": 0, "result": result}

    def _result(self, method, path, body):
        engine = self.engine
        match method, *path:
            case "GET", "aliases":
                return engine.get_aliases()
            case "GET", "collections":
                return engine.get_collections()
            case "POST", "collections", "aliases":
                steps = models.ChangeAliasesOperation(**body).actions
                return engine.update_collection_aliases(steps)
            case "GET", "collections", name, "exists":
                return {"exists": engine.collection_exists(name)}
            case "DELETE", "collections", name:
                return engine.delete_collection(name)
            case "PUT", "collections", name:
                if engine.collection_exists(name):
                    raise RefusedError(409, f"Wrong input: Collection `{name}` already exists!")
                asked = models.CreateCollection(**body)
                return engine.create_collection(name, asked.vectors, metadata=asked.metadata)
        _, name, *rest = path
        if not engine.collection_exists(name):
            raise RefusedError(404, f"Not found: Collection `{name}` doesn't exist!")
        match method, *rest:
            case ["GET"]:
                return engine.get_collection(name)
            case ["PATCH"]:
                return engine.update_collection(name, metadata=body["metadata"])
            case "PUT", "points":
                return engine.upsert(name, models.PointsList(**body).points)
            case "POST", "points":
                return engine.retrieve(name, body["ids"], body["with_payload"], body["with_vector"])
            case "POST", "points", "delete":
                return engine.delete(name, models.PointIdsList(**body))
            case "POST", "points", "count":
                return engine.count(name)
            case "POST", "points", "scroll":
                points, offset = engine.scroll(name, limit=body["limit"], offset=body.get("offset"))
                return {"points": points, "next_page_offset": offset}
            case "POST", "points", "query", "batch":
                self.searches += (searches := models.QueryRequestBatch(**body).searches)
                return engine.query_batch_points(name, searches)
        raise NotImplementedError(f"{method} {path}")
