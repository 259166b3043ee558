"""The caller's own class for a verdict: its form for the judges, and their answer as one."""

from typing import Any, Generic, cast

import msgspec
from typing_extensions import TypeVar

from runtime.protocols.language.output_schema import OUTPUT, OutputSchema, output_of, with_output
from runtime.protocols.language.schema import Field, Protocol
from runtime.values.errors import InputError, concerning
from runtime.values.result import Verdict

OutputT = TypeVar("OutputT", default=Any)


class OutputType(Generic[OutputT]):
    """Whatever msgspec can read, or a pydantic model, which is known by its methods."""

    def __init__(self, cls: type[OutputT]) -> None:
        self._class = cast(Any, cls)
        self._pydantic = hasattr(self._class, "model_json_schema")
        self.name: str = getattr(cls, "__name__", "output_type")
        with concerning("output_type"):
            try:
                schema = (
                    self._class.model_json_schema() if self._pydantic else msgspec.json.schema(cls)
                )
            except (TypeError, NameError, RuntimeError) as error:
                raise InputError(f"{self.name} cannot be an output type: {error}") from None
            self._schema = OutputSchema(schema, self.name)

    def asked_in(self, protocol: Protocol) -> Protocol:
        with concerning("output_type"):
            return with_output(protocol, self._schema.form)

    def require_asked_in(self, protocol: Protocol) -> None:
        if (form := output_of(protocol)) is None or _outline(form) != _outline(self._schema.form):
            raise InputError(
                f"This run was not started with the fields of {self.name}. Give the output_type "
                "that it was started with, or none.",
                field="output_type",
            )

    def read(self, verdict: Verdict) -> OutputT:
        """Raises `ValueError` if the class refuses the answer, as its own validators may."""
        written = msgspec.json.encode(self._schema.restored(verdict.detail[OUTPUT]))
        value: OutputT = (
            self._class.model_validate_json(written)
            if self._pydantic
            else msgspec.json.decode(written, type=self._class)
        )
        return value


def _outline(field: Field) -> object:
    """A class whose descriptions were reworded still reads the same answers."""
    fields = {name: _outline(each) for name, each in field.fields.items()}
    return field.type, set(field.options), bool(field.many), field.optional, fields
