"""Exports the policy from the component. You should not need to edit this file."""

import logging
from collections.abc import Callable
from typing import TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import $role as contract
from wit_world.imports import log

import policy

Input = TypeVar("Input")
Answer = TypeVar("Answer")


class OperatorLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        levels = {logging.DEBUG: log.Level.DEBUG, logging.INFO: log.Level.INFO, logging.WARNING: log.Level.WARN}
        log.write(levels.get(record.levelno, log.Level.ERROR), self.format(record))


logging.basicConfig(level=logging.DEBUG, format="%(message)s", handlers=[OperatorLog()])


def call(body: Callable[[Input], Answer], input: Input) -> Answer:
    """The contract's errors are strings, so this turns an exception into its message."""
    try:
        return body(input)
    except ValueError as error:
        raise Err(str(error)) from error
    except Exception as error:
        raise Err(f"{type(error).__name__}: {error}") from error


class $Role(exports.$Role):
    def check_settings(self, settings: str) -> None:
        call(policy.check_settings, settings)

    def $function(self, input: contract.Input) -> $answer:
        return call(policy.$function, input)
