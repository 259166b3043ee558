import pytest

from runtime.models.provider import Spec
from runtime.models.providers.local import DEFAULT_REPO
from runtime.models.spec import (
    DEFAULT_DEBATER,
    agent_name,
    has_anthropic_credentials,
    is_plain,
    parse_spec,
)
from runtime.values.errors import InputError


@pytest.mark.parametrize(
    ("text", "spec", "plain", "name"),
    [
        (DEFAULT_DEBATER, Spec("anthropic", "claude-sonnet-5-6"), True, "claude"),
        ("openai:gpt-4.1", Spec("openai", "gpt-4.1"), True, "gpt-4.1"),
        (
            "openai:meta/llama3:8b@http://localhost:11434/v1",
            Spec("openai", "meta/llama3:8b", "http://localhost:11434/v1"),
            False,
            "llama3-8b",
        ),
        ("openai:@cf/x@https://a.test", Spec("openai", "@cf/x", "https://a.test"), False, "x"),
        ("local", Spec("local", ""), True, "local"),
        (f"local:{DEFAULT_REPO}", Spec("local", DEFAULT_REPO), True, "SmolLM2-360M-Instruct"),
        ("local:someone/model", Spec("local", "someone/model"), False, "model"),
        ("local:../my @ m.gguf", Spec("local", "../my @ m.gguf"), False, "my-m"),
        ("command:codex", Spec("command", "codex"), False, "codex"),
        ("command:..", Spec("command", ".."), False, "model"),
    ],
)
def test_specs(text, spec, plain, name):
    assert (parse_spec(text), is_plain(text), agent_name(text)) == (spec, plain, name)
    assert str(spec) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no provider"),
        ("claude-opus-5-6", 'Did you mean "anthropic:claude-opus-5-6"'),
        ("antropic:x", 'Did you mean "anthropic"'),
        ("anthropic", "names no model"),
        ("local:", "names no model"),
        ("openai:@http://a.test", "names no model"),
        ("anthropic: x", "a space"),
        ("local:\x1b[2J", "control character"),
        ("anthropic:x@http://a.test", "only openai: takes"),
        ("openai:x@localhost:8080", "needs a base URL"),
        ("openai:x@http://a.test:port", "needs a base URL"),
        ("openai:x@file:///etc", "needs a base URL"),
        ("openai:x@http://me:hunter2@a.test", "key_env"),
        ("openai:x@http://a.test?key=hunter2", "key_env"),
        ("opnai:x@http://me:hunter2@a.test", 'Did you mean "openai"'),
    ],
)
def test_a_bad_spec_is_explained_and_is_never_plain(text, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_spec(text)
    assert str(raised.value).isprintable()
    assert "hunter2" not in str(raised.value)
    assert not is_plain(text)


@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_credentials_are_a_variable_that_is_not_blank(monkeypatch, name):
    monkeypatch.setenv(name, " ")
    assert not has_anthropic_credentials()
    monkeypatch.setenv(name, "made-up")
    assert has_anthropic_credentials()
