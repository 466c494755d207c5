"""The error that users see."""


class NeurJudgeError(Exception):
    """A problem the user can fix. The message is one line: the cause, then the fix."""


class BadRecordError(Exception):
    """Says why one record is not a case. The others go on."""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ")


def check_format(found: object, supported: int, what: str) -> None:
    """Accept every format version from 1 to `supported`."""
    if found not in range(1, supported + 1):
        raise NeurJudgeError(
            f"{what} has format version {found}, and this release reads up to {supported}. Upgrade neurjudge."
        )
