"""A loopback server that speaks OpenAI's and Gemini's APIs, and misbehaves on request.

with LLMStub() as stub:
    for name, value in stub.environment.items():
        monkeypatch.setenv(name, value)
    stub.fault = lambda request: "500" if request.attempt == 1 else None
    ...  # use openai:stub or google_genai:stub
    assert stub.requests[0].prompt == ...
"""

import hashlib
import json
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

KEY = "sk-stub-0123456789abcdef"
STALLS = 4
SERVED_MODEL = "stub-2027-01-01"
REPLY_FAULTS = ("blocked", "blocked_prompt", "empty", "cut_off", "odd_ending")
PASSING_FAULTS = ("429", "500", "hang", "drip", "garbage", "wrong_json", "drop")
FATAL_FAULTS = ("bad_key", "unknown_model", "quota", "no_credit")


def caption_for(prompt):
    """The default reply. It differs for every prompt, so a mix-up shows."""
    return f"A picture of item {hashlib.sha256(prompt.encode()).hexdigest()[:12]}."


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    prompt: str
    attempt: int  # 1 the first time that this prompt is seen
    time: float
    fault: str | None = None
    hung_up: bool = False  # the client closed its connection during a drip

    @property
    def gemini(self):
        return "contents" in self.body

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-goog-api-key", bearer)


class LLMStub(ThreadingHTTPServer):
    """`reply(prompt)` gives the text. `fault(request)` gives None, "400" or a fault named above.

    It may also give an OpenAI error of its own, as a status and an `error` object.
    """

    request_queue_size = 512

    def __init__(self, reply=caption_for, fault=lambda request: None, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.fault, self.delay = reply, fault, delay
        self.on_stall = lambda: None  # runs at each of the first STALLS moments of a hang or a drip
        self.requests = []
        self.attempts = Counter()
        self.active = self.most_active = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "GOOGLE_API_KEY": KEY,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that time out or are killed hang up, which is no news here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        stub = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "contents" in body:
            prompt = "\n".join(part["text"] for turn in body["contents"] for part in turn["parts"])
        else:
            prompt = "\n".join(message["content"] for message in body["messages"])
        headers = {name.lower(): value for name, value in self.headers.items()}
        with stub.lock:
            stub.attempts[prompt] += 1
            request = Request(
                self.path, headers, body, prompt, stub.attempts[prompt], time.monotonic()
            )
            stub.requests.append(request)
            request.fault = stub.fault(request)
            stub.active += 1
            stub.most_active = max(stub.most_active, stub.active)
        for _ in range(STALLS * (request.fault == "hang")):
            stub.on_stall()
        stub.closing.wait(None if request.fault == "hang" else stub.delay)
        with stub.lock:
            stub.active -= 1
        self._respond(request)

    def _respond(self, request):
        if request.fault in ("hang", "drop"):
            self.close_connection = True
        elif request.fault == "drip":
            self._drip(request)
        elif isinstance(request.fault, tuple):
            self._send(request.fault[0], json.dumps({"error": request.fault[1]}))
        elif request.fault == "garbage":
            self._send(200, '<html>{"choices": [')
        elif request.fault == "wrong_json":
            self._send(200, "[1, 2]")
        elif request.fault and request.fault not in REPLY_FAULTS:
            status, error = (_gemini_error if request.gemini else _openai_error)(request)
            self._send(status, json.dumps({"error": error}))
        else:
            text = self.server.reply(request.prompt)
            text = {None: text, "cut_off": text[:9], "odd_ending": text}.get(request.fault, "")
            answer = json.dumps((_gemini_reply if request.gemini else _openai_reply)(request, text))
            if request.body.get("stream") or "streamGenerateContent" in request.path:
                done = "" if request.gemini else "data: [DONE]\n\n"
                self._send(200, f"data: {answer}\n\n{done}", "text/event-stream")
            else:
                self._send(200, answer)

    def _drip(self, request):
        """Never silent and never done. A stream gets a word at a time."""
        self.close_connection = True
        streams = request.body.get("stream")
        piece = _openai_reply(request, "drip ")
        piece["choices"][0]["finish_reason"] = None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        try:
            for moment in count():
                if self.server.closing.wait(0.05):
                    break
                if moment < STALLS:
                    self.server.on_stall()
                self.wfile.write(f"data: {json.dumps(piece)}\n\n".encode() if streams else b" ")
        except OSError:
            request.hung_up = True

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(text.encode())


def _openai_reply(request, text):
    reasons = {"blocked": "content_filter", "cut_off": "length", "odd_ending": "overloaded"}
    message = {"role": "assistant", "content": text}
    if request.fault == "blocked_prompt":
        message |= {"content": None, "refusal": "I cannot help with that."}
    part = "delta" if request.body.get("stream") else "message"
    read, written = len(request.prompt.split()), len(text.split())
    return {
        "id": "chatcmpl-stub",
        "object": "chat.completion.chunk" if part == "delta" else "chat.completion",
        "created": 0,
        "model": SERVED_MODEL,
        "choices": [
            {"index": 0, part: message, "finish_reason": reasons.get(request.fault, "stop")}
        ],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def _gemini_reply(request, text):
    read, written = len(request.prompt.split()), len(text.split())
    usage = {
        "promptTokenCount": read,
        "candidatesTokenCount": written,
        "totalTokenCount": read + written,
    }
    reply = {"modelVersion": SERVED_MODEL, "usageMetadata": usage}
    if request.fault == "blocked_prompt":
        return reply | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    reasons = {"blocked": "SAFETY", "cut_off": "MAX_TOKENS", "odd_ending": "MALFORMED_RESPONSE"}
    reason = reasons.get(request.fault, "STOP")
    content = {"role": "model", "parts": [{"text": text}]}
    return reply | {"candidates": [{"content": content, "finishReason": reason}]}


def _openai_error(request):
    status, code, message = {
        "bad_key": (401, "invalid_api_key", f"Incorrect API key provided: {request.key}"),
        "unknown_model": (404, "model_not_found", "The model does not exist"),
        "quota": (429, "insufficient_quota", "You exceeded your current quota"),
        "no_credit": (429, "spend_limit_reached", "You have no credit left"),
        "429": (429, "rate_limit_exceeded", "Rate limit reached"),
        "500": (500, None, f"Internal error while serving {request.key}"),
        "400": (400, None, "Invalid request"),
    }[request.fault]
    kind = "insufficient_quota" if request.fault == "no_credit" else code
    return status, {"message": message, "type": kind, "param": None, "code": code}


def _gemini_error(request):
    def exhausted(period):
        violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}
        return 429, "RESOURCE_EXHAUSTED", "Quota exceeded", [{"violations": [violation]}]

    invalid_key = [{"reason": "API_KEY_INVALID"}]
    status, name, message, details = {
        "bad_key": (400, "INVALID_ARGUMENT", f"API key not valid: {request.key}", invalid_key),
        "unknown_model": (404, "NOT_FOUND", "The model is not found", []),
        "quota": exhausted("Day"),
        "no_credit": (402, "PAYMENT_REQUIRED", "You have no credit left", []),
        "429": exhausted("Minute"),
        "500": (500, "INTERNAL", f"Internal error while serving {request.key}", []),
        "400": (400, "INVALID_ARGUMENT", "Invalid request", []),
    }[request.fault]
    return status, {"code": status, "status": name, "message": message, "details": details}
