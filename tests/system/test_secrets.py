import json
import textwrap

import pytest

from runtime.system.secrets import scrub
from runtime.values.text import STRETCH
from tests.support.keys import API_KEY, key_lines, private_key, token

GONE = "[secret removed]"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("got {}!", "from-the-environment"),
        ("got {}", "given-by-the-caller"),
        ("key={}", API_KEY),
        ("a\n-{}\n", API_KEY),
        ('"one\\n{}"', API_KEY),
        ("({})", f"sk-{token(32).lower()}"),
        ("{}.", f"ghp_{token(36)}"),
        ("{}", f"gsk_{token(52)}"),
        ("{}", f"xai-{token(80)}"),
        ("{}", f"sk_live_{token(24)}"),
        ("{}", f"AKIA{token(16).upper()}"),
        ("aws_secret_access_key = {}\n", f"{token(20)}/{token(19)}"),
        ('MISTRAL_API_KEY="{}"', token(32)),
        ('{{"apiKey": "{}"}}', token(32)),
        ("| API key | {} | Finance |", token(32)),
        ("{} 3a03ba6 today", API_KEY),
        ("A={}\nB2B_URL=x", API_KEY),
        ("sk-learn-compatible word2vec {}", API_KEY),
        ("| Billing | {} | Finance |", "sk-ant-api03- Zq8Xv2LmP9rT4bN c7KdW1yHs5GfJ3u oB0iVx-"),
        ("| API_KEY | {} | IT |", "9f8a7Bc6d5E4f3a2b 1C0d9e8f7a6b5c4"),
        ("Authorization: Bearer {}.", "b" * 24),
        ("postgres://ada:{}@db:5432/x", "p@ss"),
        ("redis://:{}@db", "12345678"),
    ],
)
def test_a_secret_goes_and_what_is_around_it_stays(monkeypatch, around, secret):
    monkeypatch.setenv("DEPLOY_TOKEN", "from-the-environment")
    assert scrub(around.format(secret), ["given-by-the-caller", ""]) == around.format(GONE)


@pytest.mark.parametrize("width", [13, 20, 40, 60])
def test_a_key_that_a_page_wrapped_goes_whole(width):
    lines = textwrap.wrap(f"sk-ant-api03-{'Zq8Xv2LmP9rT4bNc7KdW' * 4}", width)
    text = "Use {} and keep\nit safe.".format("\n".join(lines))
    assert scrub(text) == "Use {}{} and keep\nit safe.".format(GONE, "\n" * (len(lines) - 1))


@pytest.mark.parametrize(
    "text",
    [
        "true international postgres /usr/bin/env X-Signature-256",
        "risk-assessment-for-the-board, an sk-learn-compatible-estimator",
        "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com .sk-toggleable__label-arrow",
        "sk-xxxxxxxxxxxxxxxxxxxxxxxx ghp_XXXXXXXXXXXXXXXXXXXXXXXX AKIAIOSFODNN7EXAMPLE",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "Bearer authentication/authorization",
        "api_key = read_api_key_from_settings_v2()",
        'http://host:80/a@b ["http://host:80","a@example.com"] http://host:80?to=a@b',
        "postgres://app:${DB_PASSWORD}@db postgres://{user}:{pw}@db https://user:password@host",
        "postgres://%s:%s@db https://x:$TOKEN@host https://u:<password>@host https://u:***@host",
        'if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return parse(text)\n',
        '"-----BEGIN PRIVATE KEY-----\\n" + body + "\\n-----END PRIVATE KEY-----"',
        private_key("CERTIFICATE"),
        private_key("PGP PUBLIC KEY BLOCK"),
    ],
)
def test_ordinary_text_is_left_as_it_is(text):
    environment = {
        "USE_KEY": "true",
        "KEYBOARD": "international",
        "POSTGRES_PASSWORD": "postgres",
        "GOOGLE_APPLICATION_CREDENTIALS": "/usr/bin/env",
        "API_KEY_HEADER": "X-Signature-256",
    }
    assert scrub(text, environment=environment) == text


@pytest.mark.parametrize("size", [48, 193, 194, 198, 200, 1700])
@pytest.mark.parametrize(
    "written",
    [
        str,
        json.dumps,
        lambda key: key.replace("\n", "\r\n"),
        lambda key: key.replace("\n", " "),
        lambda key: textwrap.indent(key, "+"),
        lambda key: textwrap.indent(key, "  1042 + "),
        lambda key: "\n".join(f'    b"{line}\\n"' for line in key.split("\n")),
    ],
)
def test_a_private_key_goes_line_for_line_however_it_is_written(written, size):
    key = private_key(size=size)
    expected = key
    for line in key_lines(size):
        expected = expected.replace(f"\n{line}\n", f"\n{line[0] if line[0] == '+' else ''}{GONE}\n")
    assert scrub(f"a\n{written(key)}\nb()") == f"a\n{written(expected)}\nb()"


def test_a_pgp_key_loses_its_checksum_and_keeps_its_headers():
    key = private_key("PGP PRIVATE KEY BLOCK", 60, ["Version: GnuPG v2", ""], ["=Ab3d"])
    assert scrub(key).split("\n")[1:-1] == ["Version: GnuPG v2", "", GONE, GONE, GONE]


def test_a_key_that_was_cut_short_goes_and_the_text_after_it_stays():
    head = private_key().split("\n")[:3]
    assert scrub("\n".join([*head, "and so on"])).split("\n")[1:] == [GONE, GONE, "and so on"]


def test_a_secret_of_several_lines_keeps_their_numbers():
    assert scrub("a first\nsecond b\nc", ["first\nsecond"]) == f"a {GONE}\n b\nc"


def test_a_token_longer_than_a_window_goes_whole():
    jwt = f"eyJ{token(30)}.{token(3 * STRETCH)}.{token(43)}"
    assert scrub(f"a {jwt} b") == f"a {GONE} b"


def test_secrets_that_overlap_go_whole():
    assert scrub("<abcd1234efgh5678>", ["abcd1234efgh", "1234efgh5678"]) == f"<{GONE}>"


@pytest.mark.parametrize("before", [STRETCH - 5, STRETCH - 1, STRETCH, STRETCH + 1])
def test_a_key_is_removed_whole_wherever_it_stands_in_a_long_text(before):
    assert scrub(f"{' ' * before}{API_KEY} stays").lstrip() == f"{GONE} stays"
