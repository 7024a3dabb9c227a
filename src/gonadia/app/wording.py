"""Put the commands' messages in the app's words, since its user has no options to give."""

import re

from gonadia.study.records import SMEAR_JOB
from gonadia.testis.protocol import load_protocol, protocol_names

_OPTIONS = {
    r",? (and )?give (one|it) with --um-per-px": " under Image list",
    r"--um-per-px": "the pixel size",
    r" with --nuclear-channel( red, green or blue)?": "",
    r"--nuclear-channel": "nuclear channel",
    r"use --protocol": "choose",
    r"--(period|control)\b": r"\1",
    r"`gonadia report STUDY --sheet FILE`": "the page Animals",
}


def job_titles() -> dict[str, str]:
    protocols = map(load_protocol, protocol_names())
    return {SMEAR_JOB: "Vaginal smears"} | {
        protocol.name: f"{protocol.species.capitalize()} testis, {protocol.stain}" for protocol in protocols
    }


def without_options(message: str) -> str:
    for pattern, words in _OPTIONS.items():
        message = re.sub(pattern, words, message)
    if "choose" in message:
        for job in protocol_names():
            message = re.sub(rf"(?<=\s){re.escape(job)}(?=[,.]|$| or)", f'"{job_titles()[job]}"', message)
    return message
