"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """Such as "1 row", "1,200 rows" and "2 classes"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def signed(value: float, digits: int = 3) -> str:
    """With its sign, unless it rounds to zero."""
    return f"{value:+.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
