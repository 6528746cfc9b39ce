"""Who may ask: checks of the address, the Host header and the origin, before any route runs."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from synapse.service.settings import ServiceSettings

_POLICY = (
    "default-src 'none'; script-src 'self'{inline}; style-src 'self'{inline}; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_STRICT = _POLICY.format(inline="").encode()
_FOR_SWAGGER = _POLICY.format(inline=" 'unsafe-inline'").encode()  # shows no user's text
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@lru_cache(maxsize=64)
def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdigit() else host).strip("[]").lower()


class Guard:
    """Keeps other machines out unless there is a key, and other sites' pages out always."""

    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self._app = app
        self._has_key = settings.api_key is not None
        self._names = set(map(_without_port, settings.allowed_hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _FOR_SWAGGER if scope["path"] == "/docs" else _STRICT
                added = [(b"content-security-policy", policy), *_HEADERS]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        name = _without_port(host)
        # A hostile site can point its own name at this machine, but never a bare address.
        if not (is_loopback(name) or name in self._names or (self._has_key and _address(name))):
            return _refuse(400, "This Host is not served. Add it to SYNAPSE_ALLOWED_HOSTS.")
        # `synapse serve` checks this too, but another server may be running the app.
        reached_at, _ = scope.get("server") or ("", None)
        if not self._has_key and _address(reached_at) and not is_loopback(reached_at):
            return _refuse(403, "Serving any address but loopback needs SYNAPSE_API_KEY.")
        foreign = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        fetched_by_another = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (fetched_by_another and scope["path"] not in ("/", "/docs")):
            return _refuse(403, "Calls from another origin are not allowed.")
        return None


def _refuse(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status)
