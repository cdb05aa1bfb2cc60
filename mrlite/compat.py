"""Read Hadoop properties without caring which version of Hadoop named them."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from mrlite.mrjob_alias.names import mrjob_names
from mrlite.task.jobconf import holders, lookup, spelling_for, spellings, version_numbers

if not TYPE_CHECKING:
    __getattr__ = mrjob_names(__name__)

_variables: dict[str, list[str]] = {}  # mappers ask for the input file once a record


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """A property of the running task, such as ``mapreduce.map.input.file``, by either name."""
    if variable not in _variables:
        _variables[variable] = list(holders(variable, None))
    for name in _variables[variable]:
        if (value := os.environ.get(name)) is not None:
            return value
    return default


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """A property from a dict, by either name."""
    return lookup(jobconf, name, default)


def translate_jobconf(variable: str, version: str) -> str:
    """The property's name in that version of Hadoop."""
    return spelling_for(variable, _checked(version))


def translate_jobconf_for_all_versions(variable: str) -> list[str]:
    return sorted(spellings(variable))


def translate_jobconf_dict(
    jobconf: Mapping[str, Any], hadoop_version: str | None = None
) -> dict[str, Any]:
    """The jobconf, with each property also under that version's name, or under every name."""
    translated = dict(jobconf)
    for name, value in jobconf.items():
        for other in [spelling_for(name, hadoop_version)] if hadoop_version else spellings(name):
            translated.setdefault(other, value)
    return translated


def version_gte(version: str, cmp_version_str: str) -> bool:
    return version_numbers(_checked(version)) >= version_numbers(_checked(cmp_version_str))


def uses_yarn(version: str) -> bool:
    """YARN came with 0.23, which became Hadoop 2."""
    return version_gte(version, "2") or (version_gte(version, "0.23") and version[0] == "0")


def map_version(version: str, version_map: Mapping[str, Any] | Iterable[tuple[Any, Any]]) -> Any:
    """The value of the newest entry that is no newer than ``version``, or else of the oldest."""
    entries = {version_numbers(str(since)): value for since, value in dict(version_map).items()}
    if not entries:
        raise ValueError("version_map is empty")
    wanted = version_numbers(_checked(version))
    return entries[max((since for since in entries if since <= wanted), default=min(entries))]


def _checked(version: object) -> str:
    if not isinstance(version, str):
        raise TypeError(f"a version is a string such as '3.3.6', not {version!r}")
    return version
