"""Text in the shape of secrets. It is made at import, so that no scanner finds it here."""

import base64
import random
import string
import textwrap


def token(length):
    return "".join(random.Random(length).choices(string.ascii_letters + string.digits, k=length))


def key_lines(size=200):
    return textwrap.wrap(base64.b64encode(random.Random(size).randbytes(size)).decode(), 64)


def private_key(kind="PRIVATE KEY", size=200, headers=(), trailers=()):
    lines = [*headers, *key_lines(size), *trailers]
    return "\n".join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----"])


API_KEY = f"sk-ant-api03-{token(40)}_{token(20)}-{token(30)}"
