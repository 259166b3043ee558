import pytest

from runtime.service import viewer
from runtime.workspace.report.page import bundle

LIBRARY = "export const one = 1;\nfunction helper() {\n  const local = 1;\n}\n"


def script(folder, main):
    for name, text in {"main.js": main, "library.js": LIBRARY, "main.css": ""}.items():
        (folder / name).write_text(text)
    return bundle(folder).script


def test_a_module_comes_once_and_before_what_imports_it(tmp_path):
    line = 'import {\n  one,\n} from "./library.js";\n'
    own = "const local = one;\n"
    assert script(tmp_path, line + line + own) == LIBRARY.removeprefix("export ") + own


@pytest.mark.parametrize(
    "line",
    [
        'import { one as uno } from "./library.js";',
        'import {\n  one as uno,\n} from "./library.js";',
        'import * as library from "./library.js";',
        'import library from "./library.js";',
        "export { two as deux };",
        "export default 2;",
        "const { one } = window;",
    ],
)
def test_what_one_shared_scope_cannot_express_is_refused(tmp_path, line):
    with pytest.raises(ValueError, match=r"main\.js: cannot bundle"):
        script(tmp_path, f"{line}\n")


@pytest.mark.parametrize(
    "line",
    ["let helper;", "export const helper = 2;", "async function* helper() {}", "class helper {}"],
)
def test_a_name_that_two_modules_declare_is_refused(tmp_path, line):
    with pytest.raises(ValueError, match=r"main\.js and .*library\.js both declare `helper`"):
        script(tmp_path, f'import {{ one }} from "./library.js";\n{line}\n')


def test_the_live_page_bundles_with_the_components_of_the_report():
    assert b"function debateShell(" in viewer.page_response().body
