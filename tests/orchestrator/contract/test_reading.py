import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.config.reading import decode, read_text
from nextleg.orchestrator.contract.errors import InputError

TEXT = "outcome: Größe, 寸法, размер 🎯\nverify: make test\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_unicode_reads_the_same_however_it_was_saved(encoding, mark, ending):
    assert decode((mark + TEXT.replace("\n", ending)).encode(encoding), "goal.yaml") == TEXT


@pytest.mark.parametrize(("encoding", "words"), [("cp1252", "Café"), ("cp1251", "Среднее"), ("cp932", "中央値")])
def test_a_code_page_is_refused_with_its_line_and_the_remedy(encoding, words):
    with pytest.raises(InputError, match=r"goal\.yaml:2: .* Save it as plain text in UTF-8"):
        decode(f"verify: make test\noutcome: {words}\n".encode(encoding), "goal.yaml")


def test_one_broken_byte_in_utf8_is_named_rather_than_garbling_the_rest():
    with pytest.raises(InputError, match=r"goal\.yaml:3: this is not a text file in UTF-8"):
        decode(TEXT.encode() + b"why: caf\xe9\n", "goal.yaml")


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0", b"PK\3\4\x14\0\6\0", b"a\0b: cdefghi\n"])
def test_binary_files_are_refused(content):
    with pytest.raises(InputError, match="not a text file"):
        decode(content, "goal.yaml")


def test_a_missing_file_a_folder_and_a_large_file_are_told_apart(tmp_path):
    (tmp_path / "large").write_text("x" * 11)
    for path, cause in [("gone", "does not exist"), (".", "is a folder"), ("large", "limit of 10 bytes")]:
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / path, limit=10)


@given(st.binary(max_size=60))
def test_any_bytes_give_clean_text_or_a_message(content):
    try:
        text = decode(content, "file")
    except InputError as error:
        assert str(error).startswith("file")
    else:
        assert "\r" not in text and "\0" not in text
