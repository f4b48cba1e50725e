"""Whole HTTP messages, for tests of what a server is taken for."""

import json

COMPLETION = {"object": "chat.completion", "choices": [{"message": {"content": "A summary."}}]}


def body_of(content: object) -> bytes:
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def request_of(line: str, host: str, content: object = b"", headers: str = "") -> bytes:
    body = body_of(content)
    head = f"{line} HTTP/1.1\r\nHost: {host}\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def answer_of(
    content: object = b"", kind: str = "application/json", status: int = 200, headers: str = ""
) -> bytes:
    body = body_of(content)
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\n{headers}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
