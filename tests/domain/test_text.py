import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everlearn.domain.text import markdown_text, printable, spreadsheet_cell


@given(st.text(st.characters()))
def test_printable_text_is_one_line_with_no_control_characters(text):
    shown = printable(text)
    assert len(shown.splitlines()) <= 1
    assert not {unicodedata.category(character) for character in shown} & {"Cc", "Cs"}


def test_escapes_are_spelled_out_and_other_text_is_kept():
    assert printable("\x1b[2Jé 猫\u202e") == "\\x1b[2Jé 猫\\u202e"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "  =1"])
def test_a_formula_is_quoted(text):
    assert spreadsheet_cell(text) == f"'{text}"


@pytest.mark.parametrize("value", ["cat", "a=b", "", -1.5, None])
def test_other_cells_are_kept(value):
    assert spreadsheet_cell(value) == value


def test_markdown_is_escaped():
    assert markdown_text("[a](b) | <i>\n") == r"\[a\](b) \| \<i\>\\n"
