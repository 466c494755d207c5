"""The version of the rules that turn a raw text into a model's input: cleaning, masking and amounts.

Models and prepared data record it. A change to those rules' output needs a new version, and the earlier
rules stay for the models that were trained on them.
"""

from neurjudge.errors import NeurJudgeError

PREPROCESSING_VERSION = 1
FORMAT_1_PREPROCESSING_VERSION = 1  # format 1 did not record it


def check_preprocessing_version(version: object, source_name: str) -> None:
    if version not in range(1, PREPROCESSING_VERSION + 1):
        raise NeurJudgeError(
            f"{source_name} has preprocessing version {version}, and this release supports up to "
            f"{PREPROCESSING_VERSION}. Upgrade neurjudge."
        )
