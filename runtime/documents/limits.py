"""How much Moot reads."""

from runtime.documents.errors import OverLimit

MAX_FILE_BYTES = 100_000_000
MAX_TEXT_BYTES = 20_000_000
MAX_DOCUMENTS = 1_000
MAX_FOLDER_ENTRIES = 50_000
EXTRACTION_SECONDS = 120
EXTRACTION_BYTES = 400_000_000


def check_file(size: int, verb: str = "is") -> None:
    if size > MAX_FILE_BYTES:
        raise OverLimit(
            f"{verb} more than the limit of {MAX_FILE_BYTES / 1e6:g} MB for one document. "
            "Give only the part that bears on the question."
        )


def check_text(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise OverLimit(
            f"takes the text of all documents over the limit of {MAX_TEXT_BYTES / 1e6:g} MB. "
            "Give fewer or shorter documents."
        )
