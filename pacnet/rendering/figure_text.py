"""Users' text, such as a level's name, in Matplotlib figures."""

from matplotlib.font_manager import FontProperties, findfont, get_font


def escape_text(text: str) -> str:
    r"""Make text safe for any Matplotlib label, title or legend entry.

    Args:
        text: Any string, already wrapped or truncated. It may hold the surrogates of a file name.

    Returns:
        The text with `$` escaped, so that it is not parsed as mathematics, and with an escape
        sequence such as `\u8ff7` for each character that the default font has no glyph for.
    """
    font = get_font(findfont(FontProperties()))
    characters = [
        character
        if character == "\n" or font.get_char_index(ord(character))
        else character.encode("unicode_escape").decode()
        for character in text
    ]
    return "".join(characters).replace("$", r"\$")
