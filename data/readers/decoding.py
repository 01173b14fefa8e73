"""Choose a text file's encoding: its byte-order mark, UTF-8, or the user's Windows code page."""

import codecs
import re
from contextlib import suppress

lazy from bs4 import UnicodeDammit

from ..errors import Refusal, quote_text
from ..inference.questions import ParseContext

# Each code page's name, and the languages for which Windows uses it. Any other uses cp1252.
CODE_PAGES = {
    "cp1252": ("Western European", ""),
    "cp1250": ("Central European", "bs cs hr hu pl ro sk sl sq sr-latn"),
    "cp1251": ("Cyrillic", "be bg kk ky mk mn ru sr uk"),
    "cp1253": ("Greek", "el"),
    "cp1254": ("Turkish", "az tr"),
    "cp1255": ("Hebrew", "he"),
    "cp1256": ("Arabic", "ar fa ur"),
    "cp1257": ("Baltic", "et lt lv"),
    "cp1258": ("Vietnamese", "vi"),
    "cp874": ("Thai", "th"),
    "cp932": ("Japanese", "ja"),
    "gb18030": ("Simplified Chinese", "zh"),
    "cp950": ("Traditional Chinese", "zh-hant zh-hk zh-mo zh-tw"),
    "cp949": ("Korean", "ko"),
    "mac_roman": ("Western European, Mac", ""),
}
_CODE_PAGE_BY_LANGUAGE = {
    tag: page for page, (_, tags) in CODE_PAGES.items() for tag in tags.split()
}
_NON_ASCII = re.compile(rb"[\x80-\xff]")


def choose_encoding(content: bytes, language: str, context: ParseContext) -> str:
    """Return the codec for `content`. An answer to "encoding" overrides that of `language`."""
    answer = context.answers.get("encoding")
    code_page = (answer or get_code_page(language)).lower()
    # Latin-1 decodes any bytes, so the library never reaches its statistical detection.
    decoded = UnicodeDammit(
        content or b"\n", user_encodings=["utf-8", code_page, "cp1252", "latin-1"]
    )
    encoding = str(decoded.original_encoding)
    if "\0" in str(decoded.unicode_markup):
        raise Refusal(
            "The file is not a table in a known format or text encoding. "
            "Save it as CSV UTF-8 or as an Excel workbook (.xlsx)."
        )
    if encoding.startswith("utf") or not (non_ascii := _NON_ASCII.search(content)):
        return encoding
    if answer and encoding != decoded.find_codec(code_page):
        raise Refusal(
            f"The file is not text in the code page {quote_text(answer)}. Choose another."
        )

    chosen, previews = answer or encoding, {}
    sample = content[max(0, non_ascii.start() - 8) : non_ascii.start() + 64]
    for page, codec in ({chosen: encoding} | {page: page for page in CODE_PAGES}).items():
        with suppress(UnicodeError):  # an incremental decoder allows a cut-off last character
            text = codecs.getincrementaldecoder(codec)().decode(sample)
            name = CODE_PAGES[page][0] if page in CODE_PAGES else page
            previews[page] = f"{name}: {quote_text(text, 24)}"
    context.require_answer("encoding", "Which spelling is right?", previews, chosen)
    context.notes.append(
        f"The text is read as {previews[chosen]}. If that is misspelt, choose another encoding."
    )
    return encoding


def get_code_page(language: str) -> str:
    """Return the Windows code page for a tag such as "ru", "zh-TW" or "pt_BR"."""
    subtags = language.lower().replace("_", "-").split("-")
    return _CODE_PAGE_BY_LANGUAGE.get("-".join(subtags[:2])) or _CODE_PAGE_BY_LANGUAGE.get(
        subtags[0], "cp1252"
    )
