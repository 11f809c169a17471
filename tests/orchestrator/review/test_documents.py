import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.review.documents import MAX_CHARACTERS, Document, open_documents

WESTERN = "# Café\n\nLe café ouvre bientôt.\n"
RUSSIAN = "# Выгрузка\n\nВыгрузка запускается каждую ночь, а при ошибке повторяется ещё раз.\n"


def opened(path, content):
    path.write_bytes(content)
    return open_documents([path], writable=True)[path.name]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "mark", "encoding"),
    [
        (WESTERN, "", "utf-8"),
        (WESTERN, "\ufeff", "utf-8"),
        (WESTERN, "\ufeff", "utf-16-be"),
        (WESTERN, "", "utf-16-le"),
        (WESTERN, "\ufeff", "utf-32-le"),
        (RUSSIAN, "\ufeff", "utf-32-be"),
    ],
)
def test_a_document_is_written_back_as_it_was_saved(tmp_path, text, mark, encoding, ending):
    def saved(text):
        return (mark + text.replace("\n", ending)).encode(encoding)

    document = opened(tmp_path / "a.md", saved(text))
    assert document.text == text
    document.replace(text + text[2:])
    assert document.path.read_bytes() == saved(text + text[2:])


def test_lines_that_stay_keep_their_own_endings(tmp_path):
    opened(tmp_path / "a.txt", b"one\r\ntwo\nthree\r\nfour\r\n").replace("one\ntwo\n3\nfour\n")
    assert (tmp_path / "a.txt").read_bytes() == b"one\r\ntwo\n3\r\nfour\r\n"


@given(st.text("ab\r\n\x0c", min_size=1), st.text("ab\n\x0c", min_size=1))
def test_what_is_written_reads_as_the_new_text(tmp_path_factory, old, new):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(old.encode())
    Document(path, old.encode(), decode(old.encode(), "")).replace(new)
    assert decode(path.read_bytes(), "") == new


def test_a_link_stays_a_link_and_the_mode_is_kept(tmp_path):
    real, link = tmp_path / "real.md", tmp_path / "link.md"
    real.write_text("old\n")
    real.chmod(0o640)
    link.symlink_to(real)
    open_documents([link], writable=True)["link.md"].replace("new\n")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new\n", 0o640)
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_a_file_that_changed_is_not_replaced(tmp_path):
    document = opened(tmp_path / "a.md", b"old\n")
    document.path.write_text("mine\n")
    assert (document.replace("new\n"), document.path.read_text()) == (None, "mine\n")


def test_names_are_as_short_as_tells_the_documents_apart(tmp_path):
    paths = [tmp_path / name for name in ("x/api/README.md", "y/api/README.md", "web/readme.md", "web/plan.md")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    names = list(open_documents([*paths, paths[0]], writable=False))
    assert names == ["x/api/README.md", "y/api/README.md", "web/readme.md", "plan.md"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x01", "not a text file"),
        (b"%PDF-1.4\n1 0 obj\n", "not plain text"),
        (b"x" * (MAX_CHARACTERS + 1), "too large"),
        (b"x" * (5 * MAX_CHARACTERS), "larger than the limit"),
    ],
    ids=["empty", "blank", "image", "pdf", "long", "huge"],
)
def test_what_cannot_be_reviewed_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"bad\.md\b.*{cause}"):
        opened(tmp_path / "bad.md", content)
